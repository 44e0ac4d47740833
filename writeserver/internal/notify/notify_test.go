package notify

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
)

func TestAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		script            []int
		attempts, dropped int
		atLeast           time.Duration
	}{
		"delivered":   {[]int{204}, 1, 0, 0},
		"backs off":   {[]int{503, unreachable, 408, 200}, 4, 0, 7 * time.Second},
		"times out":   {[]int{hangs, 200}, 2, 0, 11 * time.Second},
		"retry after": {[]int{429, 200}, 2, 0, 30 * time.Second},
		"refused":     {[]int{404, 200}, 1, 1, 0},
		"redirected":  {[]int{307, 200}, 1, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, began := newWorld(t, script(c.script...)), time.Now()
				w.owe("ours", "a")
				w.replica()
				time.Sleep(10 * time.Minute)
				w.want(strings.Repeat("a", 1-c.dropped), c.dropped)
				attempts, _ := w.seen()
				if len(attempts) != c.attempts || attempts[len(attempts)-1].at.Sub(began) < c.atLeast {
					t.Errorf("got the attempts %v, want %+v", attempts, c)
				}
				for _, a := range attempts {
					// The id's prefix is what keeps the signed text from being one that the chain signs.
					id := "msg_" + strings.TrimPrefix(attempts[0].header.Get("webhook-id"), "msg_")
					signature, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.header.Get("webhook-signature"), "v1a,"))
					signed := fmt.Appendf(nil, "%s.%d.%s", id, a.at.Unix(), attempts[0].body)
					if a.header.Get("webhook-id") != id || a.body != attempts[0].body || !ed25519.Verify(w.key.Public().(ed25519.PublicKey), signed, signature) {
						t.Errorf("got %v, want the first attempt's id and body, signed afresh", a)
					}
				}
			})
		})
	}
}

func TestAnHoursOutageLosesNothingAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		w := newWorld(t, func(string) int {
			if time.Now().Before(back) {
				return unreachable
			}
			return http.StatusOK
		})
		var names []string
		for i := range mostHeld + 10 {
			names = append(names, strconv.Itoa(i))
		}
		w.owe("ours", names...)
		w.replica()
		w.replica()
		time.Sleep(time.Hour)
		if attempts, _ := w.seen(); len(attempts) > 70 {
			t.Errorf("got %d attempts in the hour, want about two in each %v", len(attempts), longestBackoff)
		}
		time.Sleep(5 * time.Minute)
		w.want(strings.Join(names, " "), 0)
	})
}

func TestANoticeThatIsRefusedForGoodBlocksNoOther(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError, hangs} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, func(name string) int {
				if name == "bad" {
					return status
				}
				return http.StatusOK
			})
			w.owe("ours", "bad", "good", "good", "good", "bad")
			w.replica()
			time.Sleep(time.Hour)
			w.owe("ours", "good")
			time.Sleep(2 * longestBackoff)
			w.want("good good good good", 2)
		})
	}
}

func TestWhatIsDaysOldIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script(http.StatusOK))
		w.owe("ours", "old")
		time.Sleep(staleAfter)
		w.owe("ours", "new")
		w.replica()
		time.Sleep(time.Minute)
		w.want("new", 1)
	})
}

func TestReplicasSendEachOfTheirOwnNoticesOnceAndAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script(http.StatusOK))
		replicas := []*Sender{w.replica(), w.replica()}
		synctest.Wait()
		for i, name := range strings.Fields("a b c d e") {
			w.owe("theirs", "foreign")
			w.owe("ours", name)
			replicas[i%2].Wake()
			synctest.Wait()
		}
		time.Sleep(pollPeriod / 2)
		w.want("a b c d e", 0)

		w.owe("ours", "unannounced")
		w.replica()
		time.Sleep(time.Minute)
		w.want("a b c d e unannounced", 0)
	})
}

func TestAStuckReceiverHoldsUpNoCloseAndTheNextReplicaRepeatsTheNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := newWorld(t, script(hangs, http.StatusOK)), time.Now()
		w.owe("ours", "a", "b")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w.replica().Close(ctx)
		if time.Since(began) != time.Second {
			t.Errorf("Close took %v, want 1s", time.Since(began))
		}
		w.replica().Close(context.WithoutCancel(ctx))
		w.want("a b", 0)
		attempts, _ := w.seen()
		id := func(i int) string { return attempts[i].header.Get("webhook-id") }
		if id(0) != id(1) || id(1) == id(2) || attempts[0].body != attempts[1].body {
			t.Errorf("got %v, want one id and body for each notice", attempts)
		}
	})
}

// fullChain can be read, and takes no record while full is set.
type fullChain struct {
	Chain
	full atomic.Bool
}

func (c *fullChain) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if c.full.Load() {
		return chain.Record{}, errors.New("the disk is full")
	}
	return c.Chain.Append(ctx, entry)
}

func TestAChainThatTakesNoRecordCausesNoRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script(http.StatusOK))
		w.owe("ours", "a", "b")
		store := &fullChain{Chain: w.chain}
		store.full.Store(true)
		w.chain = store
		w.replica()
		time.Sleep(time.Minute)
		w.want("a", 0)
		store.full.Store(false)
		time.Sleep(time.Minute)
		w.want("a b", 0)
	})
}

func TestProgressOfALaterFormatStopsTheSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script(http.StatusOK))
		w.owe("ours", "a", "b")
		progress := func(state string) {
			_, _ = w.chain.Append(t.Context(), chain.Entry{Record: chain.Record{State: []byte(state), Marks: []string{"notified:ours"}}})
			w.replica().Close(t.Context())
		}
		progress(`{"v":2,"through":1}`)
		w.want("", 0)
		progress(`{"v":1,"through":1}`)
		w.want("b", 0)
	})
}

func TestChatsGetOneMessageASecondFromAllReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script(http.StatusOK))
		options := w.options("ours")
		options.Format = config.SlackNotice
		replicas := []*Sender{w.start(options), w.start(options)}
		for i := range 6 {
			w.owe("ours", "a")
			replicas[i%2].Wake()
			time.Sleep(300 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		attempts, _ := w.seen()
		for i := 1; i < 6; i++ {
			if gap := attempts[i].at.Sub(attempts[i-1].at); gap < time.Second {
				t.Errorf("got two messages %v apart", gap)
			}
		}
	})
}
