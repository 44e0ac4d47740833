// Package spec is how a backend declares its keys to the catalog. The packages
// that use it link no driver, so a catalog loads in every binary.
package spec

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Backend declares one `type` of service.
type Backend struct {
	// Action is the key of a step that reaches it, and StepKeys are the others that suit such a step.
	Action   string
	StepKeys []string
	// Reply is what expressions see of such a step, as steps.<id>.
	Reply expr.Fields

	// Database is set if replies are rows, and one credential's steps share a transaction.
	Database bool
	// Remote is set if a step is a message to a server, for which a test can stand in.
	Remote bool
	// Blocks is set if a reply has MCP's content blocks.
	Blocks bool
	// Functions is set if a Go function can reach it.
	Functions bool

	// ServiceKeys lists the backend's own keys of a service, given that service or nil.
	ServiceKeys func(n *yamldoc.Node) []string
	// Service reads those keys.
	Service func(n *yamldoc.Node) Service
	// Request reads what a step sends. It is nil if that is at fault.
	Request func(step Step) Request
}

// Service is what a backend made of a service's keys.
type Service struct {
	// Idempotency is set if the backend recognises a request that it has already had.
	Idempotency *Idempotency
	// Receipts is the table that lets an interrupted write settle itself, if there is one.
	Receipts string

	// CredentialKeys are the backend's own keys of a credential, and Login reads them.
	CredentialKeys []string
	Login          func(n *yamldoc.Node) Login
}

// Idempotency names the header that carries a request's key.
type Idempotency struct {
	Header  string
	KeptFor time.Duration
}

// Login is all that a driver needs to reach a service under one credential.
type Login interface {
	// Shareable reports whether the read server gains no power by holding it.
	Shareable() bool
	// NeedsToken reports whether it needs the caller's token.
	NeedsToken() bool
}

// Step is a step that is being loaded.
type Step struct {
	Keys    *yamldoc.Node
	Service string
	Scope   *expr.Scope
	// OnlyReads is set for a step of a read tool, a preview or a `settle`.
	OnlyReads bool
	Safe      bool
	// Arguments names the tool's. Binds holds the step's, and then the tool's.
	Arguments []string
	Binds     expr.Map
	// Instants names the arguments that are a date-time, or a list of them.
	Instants []string
}

// Need returns the step's request, and notes a fault if it has none.
func (s Step) Need(action string) *yamldoc.Node {
	return s.Keys.Need(action, "say what to ask of "+s.Service)
}

// Request is what a step sends.
type Request interface {
	// Uses lists what its expressions read.
	Uses() []expr.Path
	Change() Change
	// Span describes it for a trace, without anything that an argument can be part of.
	Span(service string) (name string, attributes []attribute.KeyValue)
}

// Change is how likely a request is to change its backend, going by its form.
type Change int

// The chances of a change, from least to most.
const (
	Never Change = iota
	// Unlikely is a GET or a SELECT.
	Unlikely
	// Possible is a request whose form says nothing, as a call of an upstream's tool.
	Possible
	Certain
)
