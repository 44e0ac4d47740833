package catalog

import (
	"maps"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// Credential is one way in to a service.
type Credential struct {
	Service *Service
	Name    string
	// Rate bounds the requests under this credential. The zero Rate does not.
	Rate  ratelimit.Rate
	Login spec.Login
	// Account is the name of an entry of `login.accounts`, or empty.
	Account string
	// Sandboxed is set by `postern test` on a database's, to have all its changes rolled back.
	Sandboxed bool

	account *yamldoc.Node
}

func (c *Credential) String() string { return c.Service.Name + "." + c.Name }

func loadCredential(service *Service, entry yamldoc.Entry) *Credential {
	n := entry.Value.Only(slices.Concat(service.CredentialKeys, []string{"rate_limit"})...)
	c := &Credential{Service: service, Name: entry.Name, Login: service.Login(n), account: n.Get("account")}
	c.Account = c.account.RawText()
	if rate := n.Get("rate_limit"); rate != nil {
		rate.Need("per_second", "say how many requests a second the backend takes")
		c.Rate = config.LoadRate(rate, ratelimit.Rate{PerSecond: 1})
	}
	return c
}

// user is a tool that names a credential.
type user struct {
	tool *Tool
	at   *yamldoc.Node
}

// findCredential also keeps read and write tools from sharing one.
func (l *loader) findCredential(service *Service, name *yamldoc.Node, t *Tool) *Credential {
	if name.Text() == "" {
		return nil
	}
	found := service.Credentials[name.Text()]
	if found == nil {
		names := slices.Sorted(maps.Keys(service.Credentials))
		name.Errorf("%s has no credential `%s`; %s", service.Name, name.Text(), yamldoc.Instead(name.Text(), names))
		return nil
	}
	switch earlier, used := l.users[found]; {
	case !used:
		l.users[found] = user{tool: t, at: name}
	case earlier.tool.ReadOnly != t.ReadOnly && !found.Login.Shareable():
		name.Breaks(rule.SharedCredential, "the credential `%s` is named by both a read and a write tool (%s at %s); give each server its own",
			found.Name, earlier.tool.Name, earlier.at.Place())
	}
	return found
}
