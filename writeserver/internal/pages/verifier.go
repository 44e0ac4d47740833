package pages

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

const (
	// patience is how long a page waits for a verification, before it shows the one before.
	patience = time.Second
	// restFactor is how many times as long as a verification took its result stands.
	// So a short chain is checked at almost every look, and a long one costs a bounded share of a core.
	restFactor = 20
)

type verdict string

const (
	unchecked verdict = ""
	verified  verdict = "verified"
	empty     verdict = "empty"
	// unknownKey is what a rotation looks like, and also a forgery, so it is neither of its neighbours.
	unknownKey  verdict = "unknown_key"
	broken      verdict = "broken"
	unreachable verdict = "unreachable"
)

// verification is what one pass over the chain found.
type verification struct {
	Verdict verdict
	Report  chain.Report
	Fault   *chain.VerifyError
	Began   time.Time
	// Running is set while a newer one is under way.
	Running bool
}

type verifyFunc func(context.Context, chain.VerifyOptions) (chain.Report, error)

// verifier checks the whole chain in the background, one pass at a time, when a page asks.
type verifier struct {
	verify verifyFunc
	keys   []ed25519.PublicKey
	log    *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc
	passes sync.WaitGroup

	mu   sync.Mutex
	last verification
	// anchors has the last head that verified, so a chain that has since been cut short does not.
	anchors    []chain.Anchor
	restsUntil time.Time
	// done is nil unless a pass is under way.
	done chan struct{}
}

func newVerifier(verify verifyFunc, keys []ed25519.PublicKey, log *slog.Logger) *verifier {
	ctx, cancel := context.WithCancel(context.Background())
	return &verifier{verify: verify, keys: keys, log: log, ctx: ctx, cancel: cancel}
}

func (v *verifier) status(ctx context.Context) verification {
	if done := v.startIfDue(); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	status := v.last
	status.Running = v.done != nil
	return status
}

// startIfDue returns nil unless it started a pass.
func (v *verifier) startIfDue() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.done != nil || time.Now().Before(v.restsUntil) || v.ctx.Err() != nil {
		return nil
	}
	v.done = make(chan struct{})
	options := chain.VerifyOptions{Keys: v.keys, Anchors: v.anchors}
	v.passes.Go(func() { v.finish(v.pass(options)) })
	return v.done
}

func (v *verifier) pass(options chain.VerifyOptions) verification {
	found := verification{Began: time.Now()}
	var err error
	found.Report, err = v.verify(v.ctx, options)
	found.Fault, _ = errors.AsType[*chain.VerifyError](err)
	if errors.Is(err, chain.ErrEmpty) && options.Anchors != nil {
		found.Fault = &chain.VerifyError{Seq: options.Anchors[0].Seq, Reason: "it verified earlier, and now the chain has no records"}
	}
	switch {
	case err == nil:
		found.Verdict = verified
	case found.Fault != nil && found.Fault.UnknownKey:
		found.Verdict = unknownKey
	case found.Fault != nil:
		found.Verdict = broken
		v.log.Error("the audit chain does not verify", "error", found.Fault)
	case errors.Is(err, chain.ErrEmpty):
		found.Verdict = empty
	default:
		found.Verdict = unreachable
		v.log.Warn("the audit chain could not be verified", "error", err)
	}
	return found
}

func (v *verifier) finish(found verification) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if found.Verdict == verified {
		v.anchors = []chain.Anchor{{Seq: found.Report.HeadSeq, Hash: found.Report.HeadHash}}
	}
	if found.Verdict != unreachable {
		v.restsUntil = time.Now().Add(restFactor * time.Since(found.Began))
	}
	close(v.done)
	v.last, v.done = found, nil
}

func (v *verifier) close() {
	v.mu.Lock()
	v.cancel()
	v.mu.Unlock()
	v.passes.Wait()
}
