package mcp

import (
	"context"
	"errors"
	"net/http"
)

// Verdict is how a call stands against what the upstream offers now.
type Verdict struct {
	// Pin is the tool's current one, or empty if it is not listed.
	Pin string
	// Problem, if set, is why the call would be refused, and then after "; " any fix.
	Problem string
}

// ErrPerCaller means that the upstream can be asked only for a caller.
var ErrPerCaller = errors.New("the credential is each caller's own, and there is no caller")

// Vet holds a call against the list of tools as Read or Send would, and sends no call.
func (c *Client) Vet(ctx context.Context, call Call, reading bool) (Verdict, error) {
	if c.dialer.perCaller() {
		return Verdict{}, ErrPerCaller
	}
	held, tools, err := c.prepare(ctx, call.Caller)
	if early, ok := errors.AsType[*notReadyError](err); ok {
		err = early.cause
	}
	if err != nil {
		return Verdict{}, err
	}
	c.pool.release(held)
	var verdict Verdict
	if d := tools[call.Tool]; d != nil {
		verdict.Pin = d.pin
	}
	if _, err := tools.admit(call, reading); err != nil {
		verdict.Problem = err.Error()
	}
	return verdict, nil
}

// RefusesLogin reports whether the upstream turned down the credential.
func RefusesLogin(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}
