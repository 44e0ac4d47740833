package notify

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestTheLeaseOnRedis(t *testing.T) {
	server := testbed.Redis(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	lease := RedisLease{Client: client, Key: "lease", Length: time.Hour}
	hold := func(want bool) func() {
		t.Helper()
		_, release, err := lease.Hold(t.Context())
		if err != nil || (release != nil) != want {
			t.Fatalf("got the lease: %t, and %v; want %t", release != nil, err, want)
		}
		return release
	}
	release := hold(true)
	hold(false)
	release()
	hold(true)()

	lease.Length = 300 * time.Millisecond
	held, release, err := lease.Hold(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	server.Do(t, "FLUSHALL")
	testbed.Eventually(t, "the holder to renew a lease that Redis lost", func() bool { return client.Exists(t.Context(), "lease").Val() == 1 })
	server.Do(t, "SET", "lease", "another")
	testbed.Eventually(t, "the holder to see that another has it", func() bool { return held.Err() != nil })
	release()
	hold(false)
}
