package command_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
)

func TestErase(t *testing.T) {
	a := newAgency(t, map[string]int{"POST /car": http.StatusConflict})
	open, done := a.call("trip_pay_and_book"), a.call("trip_book")
	var record audit.Record
	line, _ := run(t, 0, "audit", "search", "--json", "--operation", done, "--limit", "1")
	if err := json.Unmarshal([]byte(line), &record); err != nil {
		t.Fatal(err)
	}
	erase := func(status int, more ...string) string {
		out, _ := run(t, status, append([]string{"audit", "erase", "--caller", record.Caller.Subject, "--reason", "Ticket 7."}, more...)...)
		return out
	}
	wantText(t, erase(1, "--dry-run"), "Would erase 4 records, with 1 write", "Not erased: the operation "+open)
	wantText(t, erase(1, "--json"), `{"dry_run":false,"records":4,"operations":1,"open_operations":["`+open+`"]}`)
	wantText(t, squeezed(run(t, 0, "ops", "show", done)), "status succeeded", "erased its caller")
	_, refusal := run(t, 1, "ops", "undo", done, "--reason", "Off.")
	wantText(t, refusal, "have been erased")

	run(t, 0, "ops", "resolve", open, "--as", "undone", "--reason", "By hand.")
	wantText(t, erase(0), "Erased ", "their name is signed")
	wantText(t, erase(0), "No record matches")
	wantText(t, squeezed(run(t, 0, "audit", "search", "--event", "erasure", "--csv")), "Ticket 7.")
}

func TestEraseFlagsThatAreRefused(t *testing.T) {
	newSandbox(t)
	for args, want := range map[string]string{
		"--reason r":                          "about caller",
		"--reason r --about a=1 --caller ana": "about caller",
		"--reason r --about a=1 --about a=2":  "give it once",
		"--reason r --about a=":               "NAME=VALUE",
		"--reason r --caller=":                "--caller is empty",
		"--reason two words --about a=1":      "in quotes",
		"--about a=1":                         "--reason",
	} {
		_, got := run(t, 2, strings.Fields("audit erase "+args)...)
		wantText(t, got, want)
	}
}
