// Package tool is the vocabulary that every other part of Postern speaks:
// who calls what, and what comes back.
package tool

import (
	"encoding/json"
	"slices"
)

// Tool describes one tool as a model sees it.
type Tool struct {
	Name        string
	Description string
	// Scope is the OAuth scope that a caller must hold. Any authenticated
	// caller may use a tool that has none.
	Scope       string
	ReadOnly    bool
	Destructive bool
}

// Caller is an authenticated person or service.
type Caller struct {
	Issuer  string
	Subject string
	Email   string
	// Client is the OAuth client that the caller came through.
	Client string
	Scopes []string
	Groups []string
	// Claims is the verified token's payload, a JSON object.
	Claims json.RawMessage
	// Token is what the caller signed in with. It may go to an issuer in a
	// token exchange, and never to a backend.
	Token Token
}

// Principal identifies the caller across tokens. One subject at two issuers
// is two principals.
func (c Caller) Principal() string {
	// An issuer is a URL, so it holds no space.
	return c.Issuer + " " + c.Subject
}

// Holds reports whether the caller has the scope. Everyone has the empty one.
func (c Caller) Holds(scope string) bool {
	return scope == "" || slices.Contains(c.Scopes, scope)
}

// Call is one request to run a tool.
type Call struct {
	Tool   string
	Caller Caller
	// Reference ties what the model is told to the server's log.
	Reference string
	// TraceID is the W3C trace id: the client's if it sent one, or else a new one.
	TraceID string
	// Resource names the resource that the tool is read as, if it is.
	Resource string

	// Sent is all of the arguments as they came, unchecked and with nothing masked.
	Sent json.RawMessage
	// Dialog is set for a write.
	Dialog Dialog

	// The arguments that the gateway adds. Each is zero when it was not sent.

	Limit          int
	Cursor         string
	Section        string
	IdempotencyKey string
	After          string
	RepeatOf       string
	Proof          string
	Confirmation   string
}

// Result is what a call that succeeded returns to the model.
type Result struct {
	// JSON is one compact object, already shaped and bounded.
	JSON json.RawMessage
	// Content, if set, is a JSON array of MCP content blocks, sent in place of JSON.
	Content json.RawMessage
	// Text stands in place of both where a document or a text is read as a resource.
	Text string
}
