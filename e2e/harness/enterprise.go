package harness

import (
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// EnterpriseOptions are what an application holds once a person has signed in to it at the provider.
type EnterpriseOptions struct {
	URL string `json:"url"`
	// Issuer is the server's. The client has the same id and secret there as at the Provider.
	Issuer       string `json:"issuer"`
	Provider     string `json:"idpUrl"`
	IDToken      string `json:"idToken"`
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret"`
}

// StartEnterpriseApp starts an application that signs in by ID-JAG, on version 2
// of the official client. Its outcomes have no Steps.
func StartEnterpriseApp(t testing.TB, options EnterpriseOptions) *App {
	t.Helper()
	cmd := node(t, "enterprise.ts", encode(t, options))
	input, err := cmd.StdinPipe()
	Must(t, err)
	return &App{process: testbed.StartProcess(t, cmd), input: input}
}
