package operation_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

func TestClaimsOnRealRedis(t *testing.T) { testRedis(t, testbed.Redis(t).Addr()) }

func TestClaimsOnEmbeddedRedis(t *testing.T) { testRedis(t, miniredis.RunT(t).Addr()) }

func TestClaimsInMemory(t *testing.T) {
	testClaims(t, func(t *testing.T) store {
		claims := operationtest.NewClaims()
		return store{t, claims, claims.Spoil}
	})
}

func testRedis(t *testing.T, addr string) {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	for name, nonsense := range map[string][]any{"another type": {"RPUSH", "nonsense"}, "other text": {"SET", `{"v":2}`}} {
		t.Run(name, func(t *testing.T) {
			testClaims(t, func(t *testing.T) store {
				must(t, client.FlushAll(t.Context()).Err())
				return store{t, operation.Redis{Client: client}, func(part operationtest.Part) {
					keys, err := client.Keys(t.Context(), "{postern}:1:"+string(part)+"*").Result()
					if len(keys) == 0 {
						t.Fatalf("there is no %s to spoil: %v", part, err)
					}
					for _, key := range keys {
						must(t, client.Del(t.Context(), key).Err())
						must(t, client.Do(t.Context(), nonsense[0], key, nonsense[1]).Err())
					}
				}}
			})
		})
	}
}

// store is an empty Claims, with a way to make a part of it unreadable.
type store struct {
	*testing.T
	claims operation.Claims
	spoil  func(operationtest.Part)
}

func claim(id string, holds ...string) operation.Claim {
	return operation.Claim{Version: 1, ID: id, Holds: holds, Tool: "pay", Caller: chain.Caller{Subject: "ann"}, TraceID: "trace"}
}

func (s store) take(c operation.Claim, want string) {
	s.Helper()
	if got, err := s.claims.Take(s.Context(), c, time.Hour); got != want || err != nil {
		s.Fatalf("%s met %q, %v; want %q", c.ID, got, err, want)
	}
}

func (s store) alive(id string) bool {
	s.Helper()
	got, err := s.claims.Alive(s.Context(), id)
	must(s, err)
	return got
}

func (s store) expire(id string) {
	s.Helper()
	must(s, s.claims.Renew(s.Context(), id, time.Millisecond))
	testbed.Eventually(s, "the lease to end", func() bool { return !s.alive(id) })
}

func (s store) wantExpired(want ...operation.Claim) {
	s.Helper()
	if got, err := s.claims.Expired(s.Context()); !reflect.DeepEqual(got, want) || err != nil {
		s.Fatalf("got the expired claims %+v, %v; want %+v", got, err, want)
	}
}

func testClaims(t *testing.T, empty func(*testing.T) store) {
	a, b, c := claim("a", "x", "y"), claim("b", "z", "y"), claim("c", "z")
	for name, test := range map[string]func(store){
		"a bucket": func(s store) {
			spend := func(bucket, id string, n int, allowed bool) {
				s.Helper()
				wait, err := s.claims.Spend(s.Context(), operation.Token{Bucket: bucket, ID: id, Rate: ratelimit.Rate{PerSecond: 2.0 / 86400, Burst: 2}}, n)
				if err != nil || allowed != (wait == 0) || !allowed && (wait < 11*time.Hour || wait > 12*time.Hour) {
					s.Fatalf("%s spent %d from %s: got %s, %v", id, n, bucket, wait, err)
				}
			}
			spend("x", "a", 1, true)
			spend("x", "a", 1, true) // a resend after a lost reply
			spend("x", "b", 1, true)
			spend("x", "c", 1, false)
			spend("y", "c", 1, true)
			spend("x", "a", -1, true)
			spend("x", "a", -1, true)
			spend("x", "c", 1, true)
			spend("x", "d", 1, false)
			testbed.Eventually(s, "a token to be earned", func() bool {
				wait, err := s.claims.Spend(s.Context(), operation.Token{Bucket: "x", ID: "e", Rate: ratelimit.Rate{PerSecond: 100, Burst: 2}}, 1)
				return wait == 0 && err == nil
			})
		},
		"all or nothing": func(s store) {
			s.take(a, "")
			s.take(a, "") // a resend after a lost reply
			s.take(b, "y")
			s.take(c, "")
			if !s.alive("a") || s.alive("b") {
				s.Fatal("only a claim that was taken has a lease")
			}
		},
		"a late release frees nothing of another's": func(s store) {
			s.take(a, "")
			s.expire("a")
			s.take(b, "")
			must(s, s.claims.Release(s.Context(), a))
			s.take(a, "y")
		},
		"expired until renewed or released": func(s store) {
			s.wantExpired()
			s.take(a, "")
			s.take(c, "")
			s.expire("a")
			s.wantExpired(a)
			s.wantExpired(a)
			must(s, s.claims.Renew(s.Context(), "a", time.Hour))
			s.wantExpired()
			s.expire("a")
			must(s, s.claims.Release(s.Context(), a))
			s.wantExpired()
			s.expire("a") // a renewal that its release overtook
			s.wantExpired(operation.Claim{ID: "a"})
		},
		"an unreadable claim gives its id": func(s store) {
			s.take(a, "")
			s.spoil(operationtest.ClaimKeys)
			s.expire("a")
			s.wantExpired(operation.Claim{ID: "a"})
			must(s, s.claims.Release(s.Context(), operation.Claim{ID: "a"}))
			s.wantExpired()
			s.take(b, "")
		},
		"an unreadable hold is left to the chain": func(s store) {
			s.take(a, "")
			s.spoil(operationtest.Holds)
			s.take(b, "")
			must(s, s.claims.Release(s.Context(), a))
			s.take(a, "y")
		},
		"unreadable leases refuse all until recovery comes": func(s store) {
			s.take(a, "")
			s.spoil(operationtest.Leases)
			_, takeErr := s.claims.Take(s.Context(), c, time.Hour)
			_, aliveErr := s.claims.Alive(s.Context(), "a")
			for i, err := range []error{takeErr, aliveErr, s.claims.Renew(s.Context(), "a", time.Hour), s.claims.Release(s.Context(), a)} {
				if err == nil {
					s.Errorf("request %d got no error", i)
				}
			}
			s.wantExpired()
			must(s, s.claims.Renew(s.Context(), "a", time.Hour))
			s.take(b, "y")
		},
		"replies": func(s store) {
			const sealed = "\x00sealed"
			for range 2 {
				must(s, s.claims.KeepReply(s.Context(), "a", []byte(sealed), time.Hour))
				for id, want := range map[string]string{"a": sealed, "b": ""} {
					if got, err := s.claims.Reply(s.Context(), id); string(got) != want || err != nil {
						s.Errorf("the reply of %s is %q, %v; want %q", id, got, err, want)
					}
				}
				s.spoil(operationtest.Replies)
				if got, _ := s.claims.Reply(s.Context(), "a"); string(got) == sealed {
					s.Error("the reply was not spoilt")
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) { test(empty(t)) })
	}
}
