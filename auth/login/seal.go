package login

import "github.com/postern-mcp/postern/internal/secret/keyring"

// sealer encrypts all that outlives a request: cookies, tokens and what is in
// Redis. A value opens only for the purpose that it was sealed for.
type sealer struct{ ring keyring.Ring }

// version is that of every sealed format.
const version = "v1"

func label(purpose string) string { return "login " + version + " " + purpose }

func (s sealer) seal(purpose string, content any) (string, error) {
	return s.ring.SealJSON(label(purpose), content)
}

func (s sealer) open(purpose, text string, content any) bool {
	return s.ring.OpenJSON(label(purpose), text, content)
}
