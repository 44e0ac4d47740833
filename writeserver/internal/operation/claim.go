package operation

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/wait"
)

// Claims is the coordination between replicas. Nothing in it is durable: it
// may forget or repeat any request, and every method is safe to call again.
type Claims interface {
	// Take takes all that the claim holds, and starts its lease, or takes
	// nothing and returns a mark that another live claim holds.
	Take(ctx context.Context, claim Claim, lease time.Duration) (contended string, err error)
	// Renew extends a lease, or starts it again if it was lost.
	Renew(ctx context.Context, id string, lease time.Duration) error
	// Alive reports whether the operation's lease is running.
	Alive(ctx context.Context, id string) (bool, error)
	// Release ends the lease, and frees what the claim still holds.
	Release(ctx context.Context, claim Claim) error
	// Expired returns some of the claims whose lease has ended. Of one that
	// cannot be read, it gives the id alone.
	Expired(ctx context.Context) ([]Claim, error)
	// Spend takes 1 from a bucket, or says how long it is until it could. -1 gives that back.
	Spend(ctx context.Context, token Token, n int) (wait time.Duration, err error)
	// KeepReply caches a sealed reply, and Reply returns it, or nil.
	KeepReply(ctx context.Context, id string, sealed []byte, ttl time.Duration) error
	Reply(ctx context.Context, id string) ([]byte, error)
}

const claimVersion = 1

// Claim is an operation's hold on its key, its fingerprint and its locks, with enough
// about it to close it if its owner dies before the intent.
type Claim struct {
	Version int          `json:"v"`
	ID      string       `json:"id"`
	Holds   []string     `json:"holds"`
	Tool    string       `json:"tool"`
	Caller  chain.Caller `json:"caller"`
	TraceID string       `json:"trace_id"`
}

// Claim names the operation, and takes its key, its fingerprints and every lock in Redis, or nothing.
func (a *Attempt) Claim(ctx context.Context) error {
	j, holds := a.journal, slices.Concat(Marked(keyMark, a.keys), a.lockMarks)
	for i := range a.keys {
		holds[i] = a.ids[i].forCustomer(holds[i : i+1])[0]
	}
	if !a.StandsAlone() {
		var digests []string
		for _, id := range a.ids {
			digests = append(digests, id.forCustomer(id.digests())...)
		}
		holds = slices.Insert(holds, len(a.keys), Marked(callMark, digests)...)
	}
	id := a.nextID
	if a.nextID = ""; id == "" {
		id = newID()
	}
	claim := Claim{
		Version: claimVersion, ID: id, Holds: holds,
		Tool: a.Tool.Name, Caller: recordedCaller(a.Command.Caller), TraceID: a.Command.TraceID,
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	contended, err := j.claims.Take(ctx, claim, j.lease)
	if err != nil {
		// It may have been taken all the same, and would hold up the retry.
		j.pending.Go(func() { a.releaseClaim(claim) })
		return storeDown(err)
	}
	if strings.HasPrefix(contended, lockMark) {
		return notYet{busy()}
	}
	if contended != "" {
		return notYet{a.twinUnderWay()}
	}
	a.own(claim)
	return nil
}

// own keeps the claim's lease running until the attempt releases it.
func (a *Attempt) own(claim Claim) {
	stopRenewing := a.journal.keepAlive(claim.ID)
	a.claim, a.endClaim = claim, func() {
		stopRenewing()
		a.releaseClaim(claim)
	}
}

// keepAlive renews a lease until the returned function is called. Most writes
// end before the first renewal, so only a timer waits for it.
func (j *Journal) keepAlive(id string) (stop func()) {
	ctx, cancel := context.WithCancel(j.life)
	interval, stopped := j.lease/3, make(chan struct{})
	renewing := time.AfterFunc(interval, func() {
		defer close(stopped)
		for ok := ctx.Err() == nil; ok; ok = wait.For(ctx, interval) {
			renewal, done := context.WithTimeout(ctx, interval)
			if err := j.claims.Renew(renewal, id, j.lease); err != nil && ctx.Err() == nil {
				j.log.Warn("a lease could not be renewed", "operation_id", id, "error", err)
			}
			done()
		}
	})
	return func() {
		if cancel(); !renewing.Stop() {
			<-stopped
		}
	}
}

// release gives up the attempt's claim, if it has one.
func (a *Attempt) release() {
	a.handOver()()
}

// handOver leaves it to the returned function to give up the claim.
func (a *Attempt) handOver() (release func()) {
	if release, a.endClaim = a.endClaim, nil; release == nil {
		return func() {}
	}
	return release
}

func (a *Attempt) releaseClaim(claim Claim) {
	ctx, cancel := a.journal.storeContext(a.span)
	defer cancel()
	if err := a.journal.claims.Release(ctx, claim); err != nil {
		a.journal.log.Warn("a claim could not be released, and lasts until its lease ends", "operation_id", claim.ID, "error", err)
	}
}
