package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const minimal = `{` + redirects + `}`

func TestTheRateIsLimitedAcrossReplicas(t *testing.T) {
	t.Parallel()
	a, b := replicas(t, Options{Registration: Registration{PerSecond: 0.0001, Burst: 3}})
	flood := func(count int, source func(int) string) int32 {
		var admitted atomic.Int32
		var all sync.WaitGroup
		for i := range count {
			all.Go(func() {
				if got := registerFrom(t, []*Registry{a, b}[i%2], source(i), minimal); got.Code == http.StatusCreated {
					admitted.Add(1)
				} else if got.Code != http.StatusTooManyRequests || got.Header().Get("Retry-After") == "" {
					t.Errorf("got %d %v", got.Code, got.Header())
				}
			})
		}
		all.Wait()
		return admitted.Load()
	}
	if got := flood(50, func(int) string { return "10.0.0.1" }); got != 3 {
		t.Errorf("one source registered %d clients, want 3", got)
	}
	if got := flood(50, func(i int) string { return fmt.Sprint("10.0.1.", i) }); got != 27 {
		t.Errorf("other sources registered %d clients, want 27", got)
	}
}

func TestTheRateRecovers(t *testing.T) {
	t.Parallel()
	r, _ := replicas(t, Options{Registration: Registration{PerSecond: 20, Burst: 1}})
	for _, want := range []int{http.StatusTooManyRequests, http.StatusCreated} {
		testbed.Eventually(t, http.StatusText(want), func() bool {
			first, second := register(t, r, minimal), register(t, r, minimal)
			return first.Code == want || second.Code == want
		})
	}
}

func TestJunkPushesOutOnlyWhatIsNotInUse(t *testing.T) {
	t.Parallel()
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: testbed.RedisCluster(t, testbed.RedisOptions{}, indexKey).Addrs()})
	a, b := replicas(t, Options{Redis: cluster, Registration: Registration{MaxClients: 3}})
	ctx := t.Context()
	use := func(id string) { b.Used(ctx, must(b.Find(ctx, id))) }
	ids := []string{register(t, a, minimal).ID}
	use(ids[0])
	for range 6 {
		ids = append(ids, register(t, a, minimal).ID)
	}
	b.Used(ctx, Client{ID: ids[1], Origin: Registered}) // too late
	for i, id := range ids {
		if _, err := b.Find(ctx, id); errors.Is(err, ErrUnknown) != (i > 0 && i < 5) {
			t.Errorf("client %d: got %v", i, err)
		}
	}
	use(ids[5])
	use(ids[6])
	if got := register(t, a, minimal); got.Code != http.StatusServiceUnavailable {
		t.Errorf("with every client in use, got %d %s", got.Code, got.Body)
	}
	if ttl := cluster.TTL(ctx, indexKey).Val(); ttl <= keptIdle {
		t.Errorf("the index goes after %s, before its clients do", ttl)
	}

	b.store.inUseFor = time.Millisecond
	use(ids[0])
	testbed.Eventually(t, "a client whose sign-ins have ended to make room", func() bool { return register(t, a, minimal).Code == http.StatusCreated })
	if _, err := b.Find(ctx, ids[0]); !errors.Is(err, ErrUnknown) {
		t.Errorf("the lapsed client: got %v", err)
	}
}

func TestARegistrationThatIsSentAgainCountsOnce(t *testing.T) {
	t.Parallel()
	r, _ := replicas(t, Options{Registration: Registration{PerSecond: 0.0001, Burst: 1}})
	for range 2 {
		if wait, err := r.store.add(t.Context(), "a", record{}, "source"); wait != 0 || err != nil {
			t.Errorf("got %s, %v", wait, err)
		}
	}
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	r, _ := replicas(t, Options{})
	ctx := t.Context()
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile("testdata/v1/registrations.json")), &stored); err != nil {
		t.Fatal(err)
	}
	for key, value := range stored {
		must(r.store.redis.Set(ctx, key, []byte(value), 0).Result())
	}
	const public = "client_AAAAAAAAAAAAAAAAAAAAAAAAAA"
	if got := must(authenticate(r, url.Values{"client_id": {public}})); got.Name != "Public" || got.RedirectURIs[0] != "http://localhost/callback" {
		t.Errorf("got %+v", got)
	}
	must(authenticate(r, nil, "client_BBBBBBBBBBBBBBBBBBBBBBBBBB", "fixture-secret"))
	if got := must(r.Find(ctx, "client_CCCCCCCCCCCCCCCCCCCCCCCCCC")); got.public || got.keys.url != "https://app.example.com/jwks.json" {
		t.Errorf("got %+v", got)
	}

	must(r.store.redis.Set(ctx, recordPrefix+public, `{"version":2,"method":"none"}`, 0).Result())
	if _, err := r.Find(ctx, public); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a later version: got %v", err)
	}
}

func TestWithoutRedisAClientIsNotCalledUnknown(t *testing.T) {
	t.Parallel()
	server := testbed.Redis(t)
	r, _ := replicas(t, Options{Redis: redis.NewClient(&redis.Options{Addr: server.Addr(), MaxRetries: -1, DialerRetries: 1})})
	id := register(t, r, minimal).ID
	server.Stop(t)
	if _, err := r.Find(t.Context(), id); err == nil || err.Error() != ErrUnavailable.Error() {
		t.Errorf("got %v", err)
	}
	if got := register(t, r, minimal); got.Code != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", got.Code, got.Body)
	}
}
