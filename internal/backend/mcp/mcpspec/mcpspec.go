// Package mcpspec declares the keys of an upstream MCP server's service, credentials and steps.
package mcpspec

import (
	"regexp"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Backend declares the services of `type: mcp`. A remote one's logins are a
// *httpspec.Login, and those of one with a `command` are a *Child.
var Backend = &spec.Backend{
	Action:      "mcp",
	StepKeys:    []string{"safe"},
	Reply:       expr.Fields{"body": expr.Any, "text": expr.String, "is_error": expr.Bool},
	Remote:      true,
	Blocks:      true,
	ServiceKeys: serviceKeys,
	Service:     loadService,
	Request:     loadRequest,
}

func serviceKeys(n *yamldoc.Node) []string {
	if n.Get("command") != nil {
		return []string{"command"}
	}
	return []string{"url", "headers", "command"}
}

func loadService(n *yamldoc.Node) spec.Service {
	if n.Get("command") != nil {
		return loadChild(n)
	}
	remote := httpspec.LoadRemote(n)
	return spec.Service{CredentialKeys: remote.CredentialKeys, Login: func(n *yamldoc.Node) spec.Login {
		login := remote.Login(n)
		if login.(*httpspec.Login).Auth.Query != nil {
			n.Entry("query").Key.Errorf("an MCP server takes no secret in its URL; use `bearer` or `header`")
		}
		return login
	}}
}

// Child is a credential of an upstream that runs as a child process, in Dir.
type Child struct {
	Command []string
	Dir     string
	// Env is its whole environment.
	Env []httpspec.Named

	anonymous bool
}

// Shareable implements spec.Login.
func (c *Child) Shareable() bool { return c.anonymous }

// NeedsToken implements spec.Login.
func (*Child) NeedsToken() bool { return false }

func loadChild(service *yamldoc.Node) spec.Service {
	command := service.Get("command").Texts()
	if service.Get("command").IsEmpty() {
		service.Get("command").Errorf("the command is empty; write [program, arguments…]")
	}
	return spec.Service{CredentialKeys: []string{"env", "none"}, Login: func(n *yamldoc.Node) spec.Login {
		child := &Child{Command: command, Dir: service.Dir(), anonymous: httpspec.ChosenWay(n, "env", "none") == "none"}
		for _, variable := range n.Get("env").Entries() {
			child.Env = append(child.Env, httpspec.Named{Name: config.LoadVariableName(variable.Key), Value: config.LoadSetting(variable.Value)})
		}
		return child
	}}
}

// Request is a step's call of an upstream's tool.
type Request struct {
	Tool string
	// Args may be nil.
	Args expr.Tree
	// Pin, if set, is the digest that the upstream's definition must have.
	Pin string
}

// Uses implements spec.Request.
func (r *Request) Uses() []expr.Path { return spec.UsesOf(r.Args) }

// Change implements spec.Request.
func (*Request) Change() spec.Change { return spec.Possible }

// Span implements spec.Request.
func (r *Request) Span(string) (string, []attribute.KeyValue) {
	return "tools/call " + r.Tool, []attribute.KeyValue{attribute.String("mcp.method.name", "tools/call"), attribute.String("gen_ai.tool.name", r.Tool)}
}

var pinFormat = regexp.MustCompile(`^(sha256:[0-9a-f]{64})?$`)

func loadRequest(step spec.Step) spec.Request {
	n := step.Need("mcp")
	if n == nil {
		return nil
	}
	n = n.Only("tool", "args", "pin", "safe")
	r := &Request{
		Tool: n.Need("tool", "name the upstream's tool").Text(),
		Args: spec.TemplatedMap(n.Get("args"), step.Scope.For(expr.Sent)),
		Pin:  n.Get("pin").Text(),
	}
	if !pinFormat.MatchString(r.Pin) {
		n.Get("pin").Errorf("this is not a pin; write sha256: and 64 hexadecimal digits")
	}
	return r
}
