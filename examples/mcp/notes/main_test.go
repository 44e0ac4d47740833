package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

func TestTheExampleRuns(t *testing.T) {
	catalog, err := filepath.Abs("../postern.yaml")
	must(t, err)
	r := rig.New(t, fmt.Sprintf("include: [%q]", catalog))

	reads, err := readserver.New(t.Context(), readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger})
	must(t, err)
	defer reads.Close()
	reader := r.Client(t, reads.Handler(), login.Grant{Subject: "user", Audience: rig.ReadURL, Scopes: []string{"notes:read"}})
	reader.Call(t.Context(), "notes_find", `{}`).Want(t, "items", `[{"text":"The release is on Thursday."}]`)

	sections := r.WriteSections("redis://"+miniredis.RunT(t).Addr(), "sqlite:audit.db")
	writes, err := writeserver.New(t.Context(), writeserver.Options{Catalog: r.Catalog, Overrides: sections, Logger: r.Logger})
	must(t, err)
	defer writes.Close()
	writer := r.Client(t, writes.Handler(), login.Grant{Subject: "user", Audience: rig.WriteURL, Scopes: []string{"notes:add"}})
	writer.Call(t.Context(), "notes_add", `{"text":"Lunch is at one."}`).Want(t, "status", "succeeded", "result", `{"text":"Lunch is at one."}`)
	writer.Call(t.Context(), "notes_add", `{"text":"The release is on Thursday."}`).Want(t, "error.code", "rejected")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
