package admission

import (
	"context"
	"io"

	"github.com/postern-mcp/postern/tool"
)

// allowance comes with a call's place, so that large calls cannot shut out ordinary ones.
const allowance = 128 << 10

// Hold counts memory that the context's call is about to take, until the call
// ends. Its error is a *tool.Error. Work that is part of no call is not counted.
func Hold(ctx context.Context, bytes int) error {
	c, _ := ctx.Value(callKey{}).(*Call)
	if c == nil || c.weight.Add(int64(bytes)) <= allowance {
		return nil
	}
	if c.refusal != nil {
		return c.refusal
	}
	mustWait, err := c.grow()
	if !mustWait {
		return err
	}
	select {
	case c.ledger.overdraft <- struct{}{}:
		c.overdraw()
		_, err = c.grow()
		return err
	case <-ctx.Done():
		return tool.AsError(ctx.Err())
	}
}

// Insist is for a write whose effect begins: to refuse its reply could leave
// its outcome unknown. Where others have the memory, Hold then waits for its
// turn to pass the bound, which one call at a time may.
func Insist(ctx context.Context) {
	if c, _ := ctx.Value(callKey{}).(*Call); c != nil {
		c.ledger.mu.Lock()
		defer c.ledger.mu.Unlock()
		c.insists = true
	}
}

// grow brings what the shares count up to the call's weight.
func (c *Call) grow() (mustWait bool, err error) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	wanted := int(c.weight.Load()) - allowance
	switch {
	case c.isEnded:
		return false, nil
	case wanted > c.within.HeldBytes:
		err = tool.Errorf(tool.TooLarge, "The data has too many values to fit in the server's memory. Send less, or ask for less.")
	case c.overdrawn || c.fits(wanted-c.held):
		c.count(wanted - c.held)
		return false, nil
	case c.insists:
		return true, nil
	default:
		err = refuse(tool.Busy, "The server has too much data in hand, so this call was given up and changed nothing.")
	}
	// The call is about to end. If it kept its part until then, calls that grow side by side could all fail.
	c.count(-c.held)
	return false, err
}

// fits lets no caller and no service have over half of the memory, unless one call has it all.
func (c *Call) fits(more int) bool {
	l, most := c.ledger, c.within.HeldBytes
	isFair := func(s share) bool { return s.bytes == c.held || s.bytes+more <= most/2 }
	for _, name := range c.services {
		if !isFair(l.services[name]) {
			return false
		}
	}
	return isFair(l.callers[c.caller]) && l.server.bytes+more <= most
}

func (c *Call) count(bytes int) {
	c.held += bytes
	c.ledger.server.bytes += bytes
	c.ledger.callers.add(c.caller, 0, bytes)
	for _, name := range c.services {
		c.ledger.services.add(name, 0, bytes)
	}
}

func (c *Call) overdraw() {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	if c.overdrawn = !c.isEnded; c.isEnded {
		<-c.ledger.overdraft
	}
}

// Reader holds the weight of a text as it arrives, and fails with Hold's error.
func Reader(ctx context.Context, r io.Reader) io.Reader { return reader{ctx, r} }

type reader struct {
	ctx  context.Context
	from io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if refusal := Hold(r.ctx, Text(n)); refusal != nil {
		return n, refusal
	}
	return n, err
}
