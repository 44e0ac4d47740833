package command_test

import (
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestPauseStopsReadsAndWritesUnderDev(t *testing.T) {
	newSandbox(t)
	write(t, "postern.yaml", bothTools)
	db := openDatabase(t, "notes.db")
	must(db.Exec("CREATE TABLE notes (id INTEGER PRIMARY KEY, text)"))
	stack, _ := startDev(t, anyPort)
	isPaused := func() bool { return strings.Contains(call(t, stack.Read, "notes_list_notes", `{}`), "paused") }

	for _, usage := range [][]string{{"--reason=x"}, {"--all"}, {"--all", "--tool=a", "--reason=x"}, {"--caller=a", "--caller=b", "--reason=x"}, {"--caller=", "--reason=x"}} {
		run(t, 2, append([]string{"ops", "pause"}, usage...)...)
	}
	said, _ := run(t, 1, "ops", "pause", "--tool=add_note", "--reason=A typo.")
	wantText(t, said, "Did you mean notes_add_note?")
	run(t, 0, "ops", "resume", "--tool=add_note", "--reason=A typo.")
	said, _ = run(t, 1, "ops", "resume", "--all", "--reason=Over.")
	wantText(t, said, "There is no pause of everything.")

	said, _ = run(t, 0, "ops", "pause", "--service=notes", "--reason=It loops.", "--by=ana", "--reads=pauses.yaml")
	wantText(t, said, "Paused the service notes.", "ana", "It loops.")
	wantText(t, string(must(os.ReadFile("pauses.yaml"))), `- service: "notes"`)
	wantText(t, call(t, stack.Write, "notes_add_note", `{"text":"a"}`), "paused")
	wantCount(t, db, "notes", 0)
	testbed.Eventually(t, "reads to stop", isPaused)
	said, _ = run(t, 0, "ops", "pause", "--service=notes", "--reason=Again.")
	wantText(t, said, "already")

	if said, _ = run(t, 0, "ops", "resume", "--service=notes", "--reason=Mended.", "--reads=-"); said != "pauses: []\n" {
		t.Errorf("the file is %q", said)
	}
	testbed.Eventually(t, "reads to go on", func() bool { return !isPaused() })
}

func TestPauseNeedsOnlyTheChainAndItsKey(t *testing.T) {
	a := newAgency(t, nil)
	id := a.call("trip_book")
	audit := "write: {redis: {env: POSTERN_TEST_UNSET}, audit: {store: '" + a.stack.State.Store() + "', signing_key: {file: '" + a.stack.State.Key("audit.pem") + "'}}}\n"
	write(t, "faulty.yaml", audit+"services: {trip: {type: nonsense}}\ninclude: [gone.yaml]")
	write(t, "broken.yaml", audit+"services: [")
	_, said := run(t, 1, "ops", "pause", "-c", "broken.yaml", "--all", "--reason=It loops.")
	wantText(t, said, "broken.yaml:", "a file with just its `write.audit`")
	run(t, 0, "ops", "pause", "-c", "faulty.yaml", "--tool=trip_book", "--reason=It loops.")
	said, _ = run(t, 0, "ops", "pauses", "--json")
	wantText(t, said, `"kind":"tool","name":"trip_book"`)
	said, _ = run(t, 1, "ops", "undo", id, "--reason=Off.", "--wait=0s")
	wantText(t, said, "'postern ops pauses'")
	a.wantSent("POST /hotel", "POST /car")
}
