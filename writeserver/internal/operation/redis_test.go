package operation

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/testbed"
)

func redisAt(t *testing.T, addr string) Redis {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = client.Close() })
	return Redis{Client: client}
}

func TestClaimsOnRealRedis(t *testing.T) { testClaims(t, redisAt(t, testbed.Redis(t).Addr())) }

func TestClaimsOnEmbeddedRedis(t *testing.T) { testClaims(t, redisAt(t, miniredis.RunT(t).Addr())) }

func testClaims(t *testing.T, claims Claims) {
	ctx := t.Context()
	take := func(claim Claim, lease time.Duration, want string) {
		t.Helper()
		if got, err := claims.Take(ctx, claim, lease); got != want || err != nil {
			t.Fatalf("%s met %q, %v; want %q", claim.ID, got, err, want)
		}
	}
	alive := func(id string) bool {
		t.Helper()
		got, err := claims.Alive(ctx, id)
		must(t, err)
		return got
	}
	a, b, c := Claim{ID: "a", Holds: []string{"x", "y"}}, Claim{ID: "b", Holds: []string{"z", "y"}}, Claim{ID: "c", Holds: []string{"z"}}

	take(a, time.Hour, "")
	take(a, time.Hour, "") // a resend after a lost reply
	take(b, time.Hour, "y")
	take(c, time.Hour, "") // b took nothing
	if !alive("a") || alive("b") {
		t.Fatal("only a claim that was taken has a lease")
	}

	must(t, claims.Release(ctx, c))
	must(t, claims.Renew(ctx, "a", time.Millisecond))
	testbed.Eventually(t, "the lease to end", func() bool { return !alive("a") })
	take(b, time.Hour, "")
	must(t, claims.Release(ctx, a))
	take(a, time.Hour, "y") // a's late release freed nothing of b's

	must(t, claims.KeepReply(ctx, "a", []byte("\x00sealed"), time.Hour))
	for id, want := range map[string]string{"a": "\x00sealed", "b": ""} {
		if got, err := claims.Reply(ctx, id); string(got) != want || err != nil {
			t.Errorf("the reply of %s is %q, %v; want %q", id, got, err, want)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
