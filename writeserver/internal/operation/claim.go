package operation

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/testing/fault"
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
	// KeepReply caches a sealed reply, and Reply returns it, or nil.
	KeepReply(ctx context.Context, id string, sealed []byte, ttl time.Duration) error
	Reply(ctx context.Context, id string) ([]byte, error)
}

// Claim is an operation's hold on its key, its fingerprint and its locks, with enough
// about it to close it if its owner dies before the intent.
type Claim struct {
	Version int          `json:"v"`
	ID      string       `json:"id"`
	Holds   []string     `json:"holds"`
	Tool    string       `json:"tool"`
	Caller  audit.Caller `json:"caller"`
	TraceID string       `json:"trace_id"`
}

// Claim names the operation, and takes its key, its fingerprint and every lock in Redis, or nothing.
func (a *Attempt) Claim(ctx context.Context) error {
	fault.At("looked-up")
	call := a.request.Call
	claim := Claim{
		Version: stateVersion,
		ID:      newID(),
		Holds:   slices.Concat(marked(keyMark, a.keys), marked(callMark, a.calls()), a.lockMarks()),
		Tool:    call.Tool,
		Caller:  auditCaller(call.Caller),
		TraceID: call.TraceID,
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	contended, err := a.claims.Take(ctx, claim, a.lease)
	if err != nil {
		// It may have been taken all the same, and would hold up the retry.
		a.pending.Go(func() { a.releaseClaim(claim) })
		return storeDown(err)
	}
	if strings.HasPrefix(contended, lockMark) {
		return notYet{busy()}
	}
	if contended != "" {
		return notYet{inProgress(nil)}
	}
	stopRenewing := a.keepAlive(claim.ID)
	a.claim, a.endClaim = claim, func() {
		stopRenewing()
		a.releaseClaim(claim)
	}
	return nil
}

// keepAlive renews a lease until the returned function is called. Most writes
// end before the first renewal, so only a timer waits for it.
func (k *Keeper) keepAlive(id string) (stop func()) {
	ctx, cancel := context.WithCancel(k.life)
	interval, stopped := k.lease/3, make(chan struct{})
	renewing := time.AfterFunc(interval, func() {
		defer close(stopped)
		for ok := ctx.Err() == nil; ok; ok = wait.For(ctx, interval) {
			renewal, done := context.WithTimeout(ctx, interval)
			if err := k.claims.Renew(renewal, id, k.lease); err != nil && ctx.Err() == nil {
				k.log.Warn("a lease could not be renewed", "operation_id", id, "error", err)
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
	ctx, cancel := a.storeContext(a.request.Span)
	defer cancel()
	if err := a.claims.Release(ctx, claim); err != nil {
		a.log.Warn("a claim could not be released, and lasts until its lease ends", "operation_id", claim.ID, "error", err)
	}
}
