package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

func TestTheCatalogFrontsTheHelpdesk(t *testing.T) {
	api := httptest.NewServer(newHelpdesk(0))
	defer api.Close()
	catalog, err := os.ReadFile("../postern.yaml")
	if err != nil || !strings.Contains(string(catalog), "url: http://"+address) {
		t.Fatalf("the catalog does not name %s: %v", address, err)
	}
	r := rig.New(t, strings.ReplaceAll(string(catalog), "http://"+address, api.URL))
	read, err := readserver.New(t.Context(), readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger})
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	stores := r.WriteSections("redis://"+miniredis.RunT(t).Addr(), "sqlite:audit.db")
	write, err := writeserver.New(t.Context(), writeserver.Options{Catalog: r.Catalog, Overrides: stores, Logger: r.Logger})
	if err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	reader := r.Client(t, read.Handler(), login.Grant{Subject: "agent", Audience: rig.ReadURL, Scopes: []string{"helpdesk:read"}})
	writer := r.Client(t, write.Handler(), login.Grant{Subject: "agent", Audience: rig.WriteURL, Scopes: []string{"helpdesk:reply_to_ticket"}})

	writer.Call(t.Context(), "helpdesk_reply_to_ticket", `{"number":3,"text":"Fixed."}`).Want(t, "result", `{"number":3,"replies":1}`)
	writer.Call(t.Context(), "helpdesk_reply_to_ticket", `{"number":4,"text":"Fixed."}`).Want(t, "error.code", "not_found")
	cursor := reader.Call(t.Context(), "helpdesk_find_tickets", `{"limit":2}`).Want(t, "total", "3", "showing", "2").Get("next_cursor")
	reader.Call(t.Context(), "helpdesk_find_tickets", fmt.Sprintf(`{"cursor":%q}`, cursor)).
		Want(t, "items", `[{"number":3,"subject":"Export is slow","replies":1}]`, "next_cursor", "")
}
