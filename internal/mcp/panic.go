package mcp

import (
	"fmt"
	"net/http"
	"runtime/debug"

	"github.com/mark3labs/mcp-go/mcp"
)

// panicError is a recovered panic.
type panicError struct {
	reason any
	stack  []byte
}

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.reason) }

// catch turns a panic in f into its error.
func catch(f func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = &panicError{reason: reason, stack: debug.Stack()}
		}
	}()
	return f()
}

// recoverPanics is for faults outside a tool. It logs no panic value, which
// nothing here could scrub.
func (e *endpoint) recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				reference := newReference()
				e.Logger.Error("request panicked", "reference", reference, "stack", string(debug.Stack()))
				protocolError(http.StatusInternalServerError, mcp.INTERNAL_ERROR, nil, "The server failed. Reference: %s.", reference).send(w)
			}
		}()
		next.ServeHTTP(w, r)
	})
}
