package accounts

import (
	"context"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
)

// Trial is what connecting an account would send.
type Trial struct {
	// Client has no ID if each connection would register its own.
	Client codeflow.Client
	// Address is the authorization request. It asks an OpenID provider to show no page.
	Address string
}

// Try finds an account's provider as connecting does, and registers no client.
func Try(ctx context.Context, section *config.Account, side config.Side, callback string) (trial Trial, _ error) {
	p, err := newProvider(section, side, oidc.NewClient(nil))
	if err != nil {
		return trial, err
	}
	t, err := p.discover(ctx)
	if err != nil {
		return trial, err
	}
	if p.id == "" {
		return trial, p.mayRegister(t)
	}
	s, parameters := t.session(callback), p.parametersFor(t)
	if len(t.Algorithms) > 0 { // Plain OAuth has no prompt, and a provider may refuse one.
		parameters["prompt"] = "none"
	}
	trial.Client, err = p.flow(s)
	trial.Client.Provider.AuthorizationURL = t.AuthorizationURL
	trial.Address = trial.Client.Address("postern-check", s.Verifier, t.scopes, parameters)
	return trial, err
}
