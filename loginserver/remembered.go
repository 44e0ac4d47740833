package loginserver

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const rememberedVersion = 1

// remembered is the session of a person for whom the provider gave no refresh token: what it said
// at sign-in. It holds its start and not its end, so a shorter `remember_for` reaches it too.
type remembered struct {
	Version int            `json:"remembered"`
	Since   time.Time      `json:"since"`
	Claims  jsontext.Value `json:"claims"`
}

func remember(caller tool.Caller) ([]byte, error) {
	return json.Marshal(remembered{rememberedVersion, time.Now(), jsontext.Value(caller.Claims)}, value.Lenient)
}

func asRemembered(session []byte) (kept remembered, ok bool) {
	ok = json.Unmarshal(session, &kept, value.Lenient) == nil && kept.Version == rememberedVersion
	return kept, ok
}

// recall does not ask the provider, so each of its failures is final.
func (p provider) recall(kept remembered) (login.Person, error) {
	if p.section.RememberFor == 0 || time.Since(kept.Since) >= p.section.RememberFor {
		return login.Person{}, fmt.Errorf("%w: it gave no refresh token, and login.provider.remember_for has passed", login.ErrRefused)
	}
	person, err := p.personOf(p.client.Caller(kept.Claims))
	if err != nil {
		return login.Person{}, fmt.Errorf("%w: what it said at sign-in no longer fits the catalog: %w", login.ErrRefused, err)
	}
	return person, nil
}
