package readserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

// cannedReplies serves replies.yaml, and returns a way to sign in to it.
func cannedReplies(t *testing.T) func(subject string) *rig.Client {
	t.Helper()
	bodies := map[string]string{"/owner": `[{"id":1}]`, "/stranger": `[]`, "/blank": `{}`, "/maintenance": `{"notice":"maintenance"}`, "/failed": `{"error":"closed"}`, "/page": `<html>`}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, found := bodies[r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, body)
	}))
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/replies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := rig.New(t, strings.ReplaceAll(string(catalog), "API_URL", api.URL))
	r.SQLite(t, "shop.db", shopSchema)
	handler := start(t, r)
	return func(subject string) *rig.Client {
		return r.Client(t, handler, login.Grant{Subject: subject, Audience: rig.ReadURL, Scopes: []string{"read"}})
	}
}

func TestACursorGetsPastNoCheck(t *testing.T) {
	as := cannedReplies(t)
	for _, tool := range []string{"db_checked", "db_checked_by_api"} {
		second := fmt.Sprintf(`{"cursor":%q}`, as("owner").Call(t.Context(), tool, `{}`).Get("next_cursor"))
		as("owner").Call(t.Context(), tool, second).Want(t, "items.0.id", "21")
		for _, arguments := range []string{`{}`, second} {
			as("stranger").Call(t.Context(), tool, arguments).Want(t, "error.message", "Not yours.")
		}
	}
}

func TestAToolThatCannotTurnThePageGivesNoCursor(t *testing.T) {
	cannedReplies(t)("owner").Call(t.Context(), "db_start_only", `{}`).Want(t, "total_at_least", "20", "next_cursor", "",
		"hint", "This tool gets only the start of the list. Raise limit, or narrow the arguments.")
}

func TestAReplyIsNotTakenForAnother(t *testing.T) {
	c := cannedReplies(t)("owner")
	c.Call(t.Context(), "api_tickets", `{"from":"maintenance"}`).Want(t, "error.code", "unavailable")
	c.Call(t.Context(), "api_tickets", `{"from":"blank"}`).Want(t, "total", "0")
	c.Call(t.Context(), "api_tickets_if_any", `{"from":"maintenance"}`).Want(t, "total", "0")
	c.Call(t.Context(), "api_tickets_if_any", `{"from":"failed"}`).Want(t, "error.code", "rejected")
	c.Call(t.Context(), "api_chained", `{"from":"page"}`).Want(t, "error.code", "unavailable")
	c.Call(t.Context(), "api_exists", `{"from":"owner"}`).Want(t, "status", "200")
	c.Call(t.Context(), "api_exists", `{"from":"nothing"}`).Want(t, "error.code", "not_found")
}

func TestAToolMayHaveMoreStepsThanItsCredentialsBurst(t *testing.T) {
	cannedReplies(t)("owner").Call(t.Context(), "db_three_steps", `{}`).Want(t, "items.0.n", "3")
}
