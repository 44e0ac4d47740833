package catalog_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

var update = flag.Bool("update", false, "rewrite testdata/*.want")

func fixtures(t testing.TB) []string {
	t.Helper()
	files, _ := filepath.Glob("testdata/*.yaml")
	if len(files) == 0 {
		t.Fatal("no fixture found")
	}
	return files
}

func readText(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func save(t testing.TB, file, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return file
}

// report is a catalog's errors or warnings, with paths from its folder.
func report(file string) string {
	var text strings.Builder
	if c, err := catalog.Load(catalog.Source{File: file}); err != nil {
		text.WriteString(err.Error() + "\n")
	} else {
		for _, warning := range c.Warnings {
			text.WriteString("warning: " + warning.String() + "\n")
		}
	}
	return strings.ReplaceAll(text.String(), filepath.Dir(file)+"/", "")
}

func TestFixtures(t *testing.T) {
	// The folder's name must not be read as part of a pattern.
	windows := filepath.Join(t.TempDir(), "copy [1]")
	if err := os.CopyFS(windows, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for _, file := range fixtures(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			got, wantFile := report(file), strings.TrimSuffix(file, ".yaml")+".want"
			if *update && got != "" {
				save(t, wantFile, got)
			}
			want, _ := os.ReadFile(wantFile)
			if got != string(want) {
				t.Fatalf("got:\n%s\nwant:\n%s", got, want)
			}
			resaved := "\uFEFF" + strings.ReplaceAll(readText(t, file), "\n", "\r\n")
			if got := report(save(t, filepath.Join(windows, filepath.Base(file)), resaved)); got != string(want) {
				t.Errorf("with a BOM and CRLF, got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	for _, file := range fixtures(f) {
		f.Add(readText(f, file))
	}
	file := filepath.Join(f.TempDir(), "postern.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		// Removing `include` keeps a made-up pattern from reading other files.
		_, err := catalog.Load(catalog.Source{File: save(t, file, text), Overrides: []byte("include: null")})
		problems, ok := errors.AsType[catalog.Problems](err)
		if err != nil && !ok {
			t.Fatalf("got %v, want problems", err)
		}
		for _, p := range problems {
			if p.Line < 1 || p.Column < 1 || strings.Contains(p.Message, "\n") {
				t.Errorf("got %q, want one line with a place", p)
			}
		}
	})
}
