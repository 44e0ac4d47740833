// Package filespec declares the keys of a folder's service, credentials and steps.
package filespec

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Backend declares the services of `type: files`.
var Backend = &spec.Backend{
	Action:      "file",
	Reply:       expr.Fields{"body": expr.Any, "text": expr.String},
	ServiceKeys: func(*yamldoc.Node) []string { return nil },
	Service: func(*yamldoc.Node) spec.Service {
		return spec.Service{CredentialKeys: []string{"root"}, Login: loadLogin}
	},
	Request: func(step spec.Step) spec.Request {
		return &Request{Name: config.Compiled(step.Need("file"), step.Scope.For(expr.Spelled).Template)}
	},
}

// Login is a credential, which is a folder.
type Login struct{ Root setting.Setting }

func loadLogin(n *yamldoc.Node) spec.Login {
	return &Login{Root: config.LoadSetting(n.Need("root", "give the folder that holds the files"))}
}

// Shareable implements spec.Login.
func (*Login) Shareable() bool { return false }

// NeedsToken implements spec.Login.
func (*Login) NeedsToken() bool { return false }

// Request names the file that a step reads.
type Request struct{ Name *expr.Template }

// Uses implements spec.Request.
func (r *Request) Uses() []expr.Path { return r.Name.Uses() }

// Change implements spec.Request.
func (*Request) Change() spec.Change { return spec.Never }

// Span implements spec.Request.
func (*Request) Span(service string) (string, []attribute.KeyValue) { return "file " + service, nil }
