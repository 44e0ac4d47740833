package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/wait"
)

const (
	firstBackoff   = time.Second
	longestBackoff = 2 * time.Minute
	// suspectAfter is the attempts after which the fault may be the notice's own, and not the receiver's.
	suspectAfter = 10
	staleAfter   = chain.NoticeLife
)

var errStale = fmt.Errorf("it has been owed for over %d hours", staleAfter/time.Hour)

// sendOwed sends the oldest notices that are owed, unless another replica is
// sending. It reports whether it did, and got through them.
func (s *Sender) sendOwed(ctx context.Context) (bool, error) {
	if owes, err := s.owesAny(ctx); !owes {
		return false, err
	}
	ctx, release, err := s.options.Lease.Hold(ctx)
	if release == nil {
		return false, err
	}
	defer release()
	// Only a look from under the lease shows all that its last holder has sent.
	records, err := s.oldestOwed(ctx)
	if err != nil {
		return false, err
	}
	for _, record := range records {
		if s.ended[record.Seq] == "" {
			if err := s.deliver(ctx, record); err != nil {
				return false, err
			}
		}
		if err := s.recordEnding(ctx, record, s.ended[record.Seq]); err != nil {
			return false, err
		}
		delete(s.ended, record.Seq)
	}
	s.awaitTurn(ctx) // The next holder does not know when this one last posted.
	return true, nil
}

// deliver tries until the notice has ended, or ctx has, or the replica is stopping.
func (s *Sender) deliver(ctx context.Context, record chain.Record) error {
	log := s.options.Logger.With("webhook_id", idOf(record), "seq", record.Seq)
	for attempt, othersPass := 1, false; ; attempt++ {
		err := errStale
		if time.Since(record.Time) < staleAfter {
			err = s.post(ctx, record)
		}
		refused, _ := errors.AsType[refusal](err)
		switch {
		case err == nil:
			s.ended[record.Seq] = delivered
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errStale), refused.isFinal(), othersPass && !refused.isThrottling():
			log.Error("a notice was not delivered", "error", err)
			s.ended[record.Seq] = dropped
			return nil
		case s.serving.Err() != nil:
			return err
		case attempt == 1:
			log.Warn("a notice will be sent again", "error", err)
		}
		if othersPass = attempt >= suspectAfter && !refused.isThrottling() && s.sendAnother(ctx, record); !othersPass {
			backoff := firstBackoff << min(attempt-1, suspectAfter)
			if !s.sleep(ctx, min(max(backoff+rand.N(backoff/4), refused.retryAfter), longestBackoff)) {
				return err
			}
		}
	}
}

// sendAnother reports whether the receiver takes a later notice, out of its turn. That tells a receiver that
// is down from one that fails on the stuck notice alone. It picks at random, since others may fail alike.
func (s *Sender) sendAnother(ctx context.Context, stuck chain.Record) bool {
	var other chain.Record
	waiting := 0
	for record, err := range s.owed(ctx) {
		if err != nil || record.Seq <= stuck.Seq || waiting == mostHeld {
			break
		}
		if s.ended[record.Seq] == "" {
			if waiting++; rand.N(waiting) == 0 {
				other = record
			}
		}
	}
	if waiting == 0 || s.post(ctx, other) != nil {
		return false
	}
	s.ended[other.Seq] = delivered
	return true
}

// sleep reports whether it was cut short neither by ctx nor by Close.
func (s *Sender) sleep(ctx context.Context, d time.Duration) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.serving, cancel)()
	return wait.For(ctx, d)
}
