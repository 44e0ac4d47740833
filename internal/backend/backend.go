// Package backend is what the engine sees of every kind of backend. Each kind
// lives in one folder here: its keys in a package named …spec, its Driver at the
// top, and its Writer in a package named …write, which the read server does not link.
package backend

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Driver reads from one backend under one credential. It is safe for concurrent use.
type Driver interface {
	Open(ctx context.Context) (Session, error)
	// Check tries the backend. An error that is ErrUnfit will not pass with time.
	Check(ctx context.Context) error
	Close()
}

// ErrUnfit marks a credential that cannot be served as it is set up.
var ErrUnfit = errors.New("the credential cannot be served")

// Session is one call's use of one credential.
type Session interface {
	// Do runs a step. An error means that no usable reply came; a backend
	// that answers "no" gives a Reply with a Refusal.
	Do(ctx context.Context, request Request) (*Reply, error)
	Close()
}

// Request is one step, ready to run.
type Request struct {
	Step   *catalog.Step
	Caller tool.Caller
	// Vars holds the variables of the step's expressions.
	Vars value.Object
	// Window is the part of a list that is wanted. A backend may ignore it.
	Window Window
	// Final is set if no later step uses this session.
	Final bool
}

// ContinuesList reports whether earlier pages had items, so that an empty one only ends the list.
func (r Request) ContinuesList() bool {
	page, _ := r.Vars.Get("page").(value.Object)
	offset := page.Get("offset")
	return r.Step.FetchesPage && offset != nil && offset != value.Int(0)
}

// Window is a run of a list's items. The zero Window is all of them.
type Window struct {
	Offset, Limit int
	// Totaled is set if the reply's Partial may be asked for a total.
	Totaled bool
}

// Reply is what a backend answered.
type Reply struct {
	// Fields is what expressions see as steps.<id>.
	Fields value.Object
	// Status is an HTTP status, or 0.
	Status int
	// Value is what the tool returns, unless it picks something else.
	Value value.Value
	// Rows is set if Value is a table's rows, of which the kind one takes the first.
	Rows bool
	// Text is what the kinds text and document show.
	Text string
	// Content is an upstream's content blocks.
	Content value.List
	// Items, if set, reads the reply for the kind list, and reports whether it is one.
	Items func() (value.List, bool)
	// NotJSON is the answer if the tool reads as JSON a body that is not.
	NotJSON error
	// Garbled is set beside NotJSON if the reply may well be no success: a broken JSON object, or a web page.
	Garbled bool
	// None is set if nothing was found, or nothing changed.
	None bool
	// Partial is set if Value holds only the request's Window.
	Partial *Partial
	// Refusal is set if the backend said no.
	Refusal *Refusal
}

// Partial describes the rest of a list that a backend paged.
type Partial struct {
	More bool
	// Total counts the whole list and adds up its named fields. It works until the session closes.
	Total func(ctx context.Context, sums []string) (Total, error)
}

// Total describes a whole list.
type Total struct {
	Count int64
	// AtLeast is set if counting stopped at Count.
	AtLeast bool
	Sums    value.Object
}

// Refusal is a backend's "no", with what a catalog's `errors` can match.
type Refusal struct {
	SQLState   string
	Constraint string
	// Err is the answer if no rule matches.
	Err error
}
