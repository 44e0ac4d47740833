package command_test

import (
	"bufio"
	"context"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/command"
)

const anyPort = "--listen=127.0.0.1:0"

// sandbox gives a test empty working, state and temporary folders.
type sandbox struct{ work, state, temp string }

func newSandbox(t *testing.T) sandbox {
	s := sandbox{t.TempDir(), t.TempDir(), t.TempDir()}
	t.Chdir(s.work)
	t.Setenv("XDG_STATE_HOME", s.state)
	t.Setenv("TMPDIR", s.temp)
	return s
}

// run runs a command to its end, and returns its standard output and error.
func run(t *testing.T, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	return runWithInput(t, "", wantStatus, args...)
}

func runWithInput(t *testing.T, input string, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := command.Run(t.Context(), args, strings.NewReader(input), &out, &errs); got != wantStatus {
		t.Fatalf("postern %q: got status %d, want %d\n%s%s", args, got, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

// serveUntil starts a command that serves, and returns its output up to the
// line that has mark. The command must exit with 0 once stop is called.
func serveUntil(t *testing.T, mark string, args ...string) (output string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- command.Run(ctx, args, nil, writer, t.Output())
		writer.Close()
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		reader.Close()
		if got := <-status; got != 0 {
			t.Errorf("postern %q: got status %d, want 0", args, got)
		}
	})
	t.Cleanup(stop)
	for lines := bufio.NewScanner(reader); lines.Scan(); {
		if output += lines.Text() + "\n"; strings.Contains(lines.Text(), mark) {
			return output, stop
		}
	}
	t.Fatalf("postern %q ended before it printed %q:\n%s", args, mark, output)
	return "", nil
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got no %q in:\n%s", want, got)
		}
	}
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func openDatabase(t *testing.T, path string) *sql.DB {
	db := must(sql.Open("sqlite", path))
	t.Cleanup(func() { db.Close() })
	return db
}

func wantCount(t *testing.T, db *sql.DB, rows string, want int) {
	t.Helper()
	var got int
	if err := db.QueryRow("SELECT count(*) FROM " + rows).Scan(&got); err != nil || got != want {
		t.Errorf("%s: got %d rows, %v; want %d", rows, got, err, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const readTool = `services:
  notes:
    description: Notes.
    type: sqlite
    credentials:
      file: {dsn: notes.db}
    read:
      list_notes:
        does: List the notes.
        use_when: The user asks what was noted.
        credential: file
        sql: SELECT id, text FROM notes ORDER BY id
`

const bothTools = readTool + `    write:
      add_note:
        does: Add a note.
        use_when: The user wants something remembered.
        credential: file
        args:
          text: {type: string, description: The note.}
        sql: INSERT INTO notes (text) VALUES (:text) RETURNING id
`

const (
	issuerSection = "auth:\n  issuers: [{url: {env: POSTERN_TEST_UNSET}}]\n"
	grantNothing  = "  grants: []\n"
)
