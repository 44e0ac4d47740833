package command_test

import (
	"os"
	"strings"
	"testing"
)

func TestTheStarterWorksAtOnce(t *testing.T) {
	box := newSandbox(t)
	got, _ := run(t, 0, "init", "my tools")
	wantText(t, got, "cd 'my tools'", "postern call todo_find_tasks")
	t.Chdir("my tools")
	wantFiles(t, ".", "postern.schema.json", "postern.yaml", "todo.db")
	if schema, _ := run(t, 0, "schema"); schema != string(must(os.ReadFile("postern.schema.json"))) {
		t.Error("the schema file is not what `postern schema` prints")
	}
	if !strings.HasPrefix(string(must(os.ReadFile("postern.yaml"))), "# yaml-language-server: $schema=postern.schema.json\n") {
		t.Error("the catalog's first line does not name the schema")
	}
	if got, _ = run(t, 0, "check", "--strict"); strings.Contains(got, "sets-value") {
		t.Errorf("the starter does not follow the check's advice: %s", got)
	}
	got, _ = run(t, 0, "test")
	wantText(t, got, "2 passed, 0 failed, 0 left out")
	wantFiles(t, box.state)
	for range 2 {
		got, log := run(t, 0, "test", "--writes")
		if wantText(t, got, "2 passed, 0 failed, 0 left out"); log != "" {
			t.Errorf("got the log %s, want none", log)
		}
	}
	wantFiles(t, box.temp)
}

func TestInitOverwritesNothingAndLeavesNoHalfSet(t *testing.T) {
	newSandbox(t)
	for _, name := range []string{"postern.yaml", "todo.db", "postern.schema.json"} {
		t.Chdir(t.TempDir())
		write(t, name, "mine")
		_, got := run(t, 1, "init")
		wantText(t, got, name+" exists")
		wantFiles(t, ".", name)
		wantText(t, string(must(os.ReadFile(name))), "mine")
	}
}
