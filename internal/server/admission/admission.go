// Package admission bounds the calls that a server has under way, and the
// memory that they hold: in all, for each caller and for each service. What
// does not fit is refused at once, since a queue would hold memory too.
package admission

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Backoff is how long a refused caller is told to wait.
const Backoff = time.Second

// Ledger is what one server has under way. It outlasts a reload, and is safe for concurrent use.
type Ledger struct {
	// overdraft is taken by the one call that may pass the bound on memory.
	overdraft chan struct{}

	// mu guards the shares, and each Call's part in them.
	mu                sync.Mutex
	server            share
	callers, services shares
}

// NewLedger returns a Ledger with nothing under way.
func NewLedger() *Ledger {
	return &Ledger{overdraft: make(chan struct{}, 1), callers: shares{}, services: shares{}}
}

type share struct{ calls, bytes int }

// shares has a name only while it has a call.
type shares map[string]share

func (s shares) add(name string, calls, bytes int) {
	if sum := (share{s[name].calls + calls, s[name].bytes + bytes}); sum.calls > 0 {
		s[name] = sum
	} else {
		delete(s, name)
	}
}

// Call is one request's place in a Ledger. It must be ended.
type Call struct {
	ledger *Ledger
	within value.Limits
	caller string
	// refusal is set if there was no place for the call.
	refusal *tool.Error
	// weight is all that the call has asked to hold.
	weight atomic.Int64

	services []string
	// held is the part of weight that the shares count.
	held                        int
	insists, overdrawn, isEnded bool
}

type callKey struct{}

// Begin enters a request, and returns a context through which Hold finds it.
// If there is no place for it, Use says so, and it may hold only its allowance.
func (l *Ledger) Begin(ctx context.Context, caller string, within value.Limits) (context.Context, *Call) {
	c := &Call{ledger: l, within: within, caller: caller}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.callers[caller].calls >= within.CallsPerCaller:
		c.refusal = refuse(tool.RateLimited, "You have too many calls under way, so this one did not run.")
	case l.server.calls >= within.Calls:
		c.refusal = refuse(tool.Busy, "The server has too many calls under way, so this one did not run.")
	default:
		l.server.calls++
		l.callers.add(caller, 1, 0)
	}
	return context.WithValue(ctx, callKey{}, c), c
}

// Use gives the call a place at each of the services, instead of any that it
// had. It returns why the call may not go on, or nil.
func (c *Call) Use(services ...string) *tool.Error {
	if c.refusal != nil {
		return c.refusal
	}
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.moveTo(nil)
	for _, name := range services {
		if c.ledger.services[name].calls >= c.within.CallsPerService {
			return refuse(tool.Busy, "The service behind this tool has too many calls under way, so this one did not run.")
		}
	}
	c.moveTo(services)
	return nil
}

func (c *Call) moveTo(services []string) {
	for _, name := range c.services {
		c.ledger.services.add(name, -1, -c.held)
	}
	for _, name := range services {
		c.ledger.services.add(name, 1, c.held)
	}
	c.services = services
}

// End gives back all that the call has.
func (c *Call) End() {
	if c.refusal != nil {
		return
	}
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	c.count(-c.held)
	c.moveTo(nil)
	l.server.calls--
	l.callers.add(c.caller, -1, 0)
	if c.isEnded = true; c.overdrawn {
		<-l.overdraft
	}
}

func refuse(code tool.Code, what string) *tool.Error {
	return ratelimit.RetryAfter(tool.Errorf(code, "%s Wait %d s, then send it again.", what, ratelimit.Seconds(Backoff)), Backoff)
}
