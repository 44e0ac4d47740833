package loginserver

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
)

func TestAPersonIsRememberedForAsLongAsTheCatalogNowSays(t *testing.T) {
	const version1 = `{"remembered":1,"since":%q,"claims":{"iss":"https://id.test","sub":"u1","groups":["finance"]}}`
	session := fmt.Sprintf(version1, time.Now().Add(-7*time.Hour).Format(time.RFC3339))
	for _, c := range []struct {
		session, issuer string
		limit           time.Duration
		lasts           bool
	}{
		{session, "https://id.test", 8 * time.Hour, true},
		{session, "https://id.test", 6 * time.Hour, false},
		{session, "https://id.test", 0, false},
		{session, "https://other.test", 8 * time.Hour, false},
		{strings.Replace(session, ":1,", ":2,", 1), "https://id.test", 8 * time.Hour, false},
	} {
		section := config.LoginProvider{URL: setting.Literal(c.issuer, setting.Origin{}), RememberFor: c.limit}
		p, err := newProvider(&catalog.Catalog{Settings: config.Settings{Login: &config.Login{Provider: section}}}, "https://mcp.test/login", nil, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		person, next, err := p.Recheck(t.Context(), []byte(c.session))
		if lasts := fmt.Sprint(person.Subject, person.Groups) == "u1[finance]"; lasts != c.lasts || errors.Is(err, login.ErrRefused) == lasts || next != nil {
			t.Errorf("%+v: got %+v, the new session %q, and %v", c, person, next, err)
		}
	}
}
