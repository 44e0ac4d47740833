package readserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func shelf(t *testing.T) (*rig.Rig, *rig.Client) {
	t.Helper()
	catalog, err := os.ReadFile("testdata/files.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := rig.New(t, string(catalog))
	r.WriteFile(t, "public/a.txt", "for everyone")
	r.WriteFile(t, "staff-only/a.txt", "for staff")
	r.SQLite(t, "notes.db", `CREATE TABLE notes (id, body);
INSERT INTO notes VALUES (1, '# Plan' || char(13, 10) || '## Steps' || char(13, 10) || 'Go.'), (2, NULL), (3, x'00ff');`)
	return r, r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"shelf:read", "notes:read"}})
}

func TestTwoFileToolsSeeOnlyTheirOwnRoots(t *testing.T) {
	r, c := shelf(t)
	r.WriteFile(t, "staff-only/pay/b.txt", "salaries")
	r.WriteFile(t, "staff-only/.env", "a secret")
	r.WriteFile(t, "staff-only/pay/.git/config", "a secret")
	if err := os.Symlink("../staff-only/a.txt", filepath.Join(r.Dir, "public", "link.txt")); err != nil {
		t.Fatal(err)
	}
	var shown string
	for _, test := range [][4]string{
		{"shelf_public", `{"name":"a.txt"}`, "text", "for everyone"},
		{"shelf_staff", `{"name":"a.txt"}`, "text", "for staff"},
		{"shelf_staff", `{"name":"pay/b.txt"}`, "text", "salaries"},
		{"shelf_staff", `{"name":"pay"}`, "error.code", "not_found"},
		{"shelf_staff", `{"name":"../public/a.txt"}`, "error.code", "invalid_arguments"},
		{"shelf_staff", `{"name":".env"}`, "error.code", "invalid_arguments"},
		{"shelf_staff", `{"name":"pay/.git/config"}`, "error.code", "invalid_arguments"},
		{"shelf_public", `{"name":"link.txt"}`, "error.code", "not_found"},
		{"shelf_public", `{"name":"pay/b.txt"}`, "error.code", "invalid_arguments"},
		{"shelf_public", `{"name":""}`, "error.code", "invalid_arguments"},
		{"shelf_public", `{}`, "error.code", "invalid_arguments"},
	} {
		shown += c.Call(t.Context(), test[0], test[1]).Want(t, test[2], test[3]).Text
	}
	for _, private := range []string{r.Dir, "staff-only", c.Token} {
		if all := shown + r.Logs(); strings.Contains(all, private) {
			t.Errorf("a result or the log holds %s: %s", private, all)
		}
	}
}

func TestAJSONFileKeepsItsDigits(t *testing.T) {
	r, c := shelf(t)
	r.WriteFile(t, "public/a.json", "\uFEFF{\"id\": 9007199254740993}\r\n")
	c.Call(t.Context(), "shelf_json", `{"name":"a.json"}`).Want(t, "id", "9007199254740993")
	c.Call(t.Context(), "shelf_json", `{"name":"a.txt"}`).Want(t, "error.code", "rejected")
}

func TestADocumentMayComeFromAColumn(t *testing.T) {
	_, c := shelf(t)
	c.Call(t.Context(), "notes_note", `{"id":1}`).Want(t, "title", "Plan", "sections.0.id", "steps")
	c.Call(t.Context(), "notes_note", `{"id":1,"section":"Steps"}`).Want(t, "text", "## Steps\nGo.")
	c.Call(t.Context(), "notes_note", `{"id":2}`).Want(t, "error.code", "not_found")
	c.Call(t.Context(), "notes_note", `{"id":3}`).Want(t, "error.code", "rejected")
	c.Call(t.Context(), "notes_note", `{"id":4}`).Want(t, "error.code", "not_found")
}

func TestTheFilesExample(t *testing.T) {
	r := rig.New(t, "")
	r.Catalog = "../examples/files/postern.yaml"
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"handbook:read"}})

	outline := c.Call(t.Context(), "handbook_read_policy", `{"name":"refunds"}`).Want(t,
		"title", "Refund policy", "summary", "When a customer gets money back, and who decides.",
		"sections.0.id", "limits", "sections.1.level", "2", "sections.2.id", "method")
	t.Log(outline.Text)
	c.Call(t.Context(), "handbook_read_policy", `{"name":"refunds","section":"large-refunds"}`).
		Want(t, "text", "### Large refunds\n\nA refund above 500.00 needs a manager's approval.\n\n", "bytes", outline.Get("sections.1.bytes"))

	first := c.Call(t.Context(), "handbook_read_log", `{"path":"invoicing/2026-03-02","limit":5}`).Want(t, "total", "6", "showing", "5")
	c.Call(t.Context(), "handbook_read_log", `{"path":"invoicing/2026-03-02","cursor":"`+first.Get("next_cursor")+`"}`).
		Want(t, "first_line", "6", "text", "02:00:03 finished: 2 sent, 1 skipped\n", "next_cursor", "")
	c.Call(t.Context(), "handbook_read_log", `{"path":"backup/1"}`).
		Want(t, "error.message", "There is no log backup/1. Ask the user for the job and the day.")
}
