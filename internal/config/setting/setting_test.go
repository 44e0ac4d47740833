package setting_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
)

const place = "postern.yaml:3:9"

func literal(text string) setting.Setting { return setting.Literal(text, setting.Origin{Place: place}) }

func save(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNeverPrintsItsValue(t *testing.T) {
	const secret = "hunter2"
	s := literal("ftp://user:" + secret + "@host/%")
	var out bytes.Buffer
	for _, v := range []any{s, &s, struct{ Exported setting.Setting }{s}, struct{ hidden setting.Setting }{s}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb+"\n", v)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
	}
	_, badURL := s.ResolveURL()
	_, badAddress := s.ResolveAddress()
	fmt.Fprint(&out, badURL, badAddress)
	if got := out.String(); strings.Contains(got, secret) || !strings.Contains(got, place) {
		t.Errorf("want the place and never the value, got:\n%s", got)
	}
}

func TestFileIsReadAgainHoweverItIsSaved(t *testing.T) {
	dir := t.TempDir()
	s := setting.File("secret", setting.Origin{Place: place, Dir: dir})
	for content, want := range map[string]string{
		"plain":                                 "plain",
		"echoed\n":                              "echoed",
		"\uFEFFnotepad \r\n\r\n":                "notepad",
		"two\r\nlines\r\n":                      "two\nlines",
		"\xFF\xFEl\x00e\x00\r\x00\n\x00":        "le",
		"\xFE\xFF\x00b\x00\xE9\xD8\x3D\xDD\x11": "bé🔑",
	} {
		save(t, filepath.Join(dir, "secret"), content)
		if got, err := s.Resolve(); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", content, got, err, want)
		}
	}
}

func TestUnusableSources(t *testing.T) {
	at := setting.Origin{Place: place, Dir: t.TempDir()}
	file := func(name, content string) setting.Setting {
		save(t, filepath.Join(at.Dir, name), content)
		return setting.File(name, at)
	}
	t.Setenv("POSTERN_TEST_BLANK", " \n")
	for want, s := range map[string]setting.Setting{
		"create the file":             setting.File("missing", at),
		"a file that can be read":     setting.File(".", at),
		"blank is empty":              file("blank", "\n"),
		"nul is not text":             file("nul", "a\x00b"),
		"latin is not text":           file("latin", "caf\xE9"),
		"mixed is not text":           file("mixed", "\xFF\xFEa\x00\n"),
		"over 1 MiB":                  file("long", strings.Repeat("a", 1<<20+1)),
		"POSTERN_TEST_BLANK is unset": setting.Env("POSTERN_TEST_BLANK", at),
	} {
		if _, err := s.Resolve(); err == nil || !strings.HasPrefix(err.Error(), place+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the place and %q", err, want)
		}
	}
}

func TestPathsStartFromTheirHolder(t *testing.T) {
	at, elsewhere, working := setting.Origin{Dir: t.TempDir()}, t.TempDir(), t.TempDir()
	t.Chdir(working)
	t.Setenv("POSTERN_TEST_PATH", filepath.Join(elsewhere, "b.db")+"\n")
	save(t, filepath.Join(elsewhere, "path"), "a.db")
	for want, s := range map[string]setting.Setting{
		filepath.Join(at.Dir, "a.db"):    setting.Literal("a.db\n", at),
		filepath.Join(elsewhere, "a.db"): setting.File(filepath.Join(elsewhere, "path"), at),
		filepath.Join(elsewhere, "b.db"): setting.Env("POSTERN_TEST_PATH", at),
		"":                               {},
	} {
		if got, err := s.ResolvePath(); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestARelativePathInAVariableIsRefused(t *testing.T) {
	working := t.TempDir()
	t.Chdir(working)
	for path, want := range map[string]string{"a.db": filepath.Join(working, "a.db"), "postgres://u:hunter2@db/a": "an absolute one"} {
		t.Setenv("POSTERN_TEST_PATH", path)
		_, err := setting.Env("POSTERN_TEST_PATH", setting.Origin{}).ResolvePath()
		if !errors.Is(err, setting.ErrRelative) || !strings.Contains(err.Error(), "write "+want) {
			t.Errorf("%s: got %v, want a refusal that names %s", path, err, want)
		}
	}
}

func TestURLsAndAddresses(t *testing.T) {
	for text, want := range map[string]bool{
		"https://example.com/mcp": true, "http://LocalHost:80": true, "http://127.0.0.1": true, "http://[::1]:1/": true,
		"http://example.com": false, "http://localhost.example.com": false, "example.com": false, "https://:1": false,
		"https://a@example.com": false, "https://example.com?": false, "https://example.com#": false, "https://example.com:65536": false,
	} {
		if _, err := literal(text).ResolveSecureURL(); (err == nil) != want {
			t.Errorf("%s: got %v, want accepted: %t", text, err, want)
		}
	}
	for text, want := range map[string]bool{":0": true, "[::1]:8080": true, "8080": false, ":http": false, ":65536": false} {
		if _, err := literal(text).ResolveAddress(); (err == nil) != want {
			t.Errorf("%s: got %v, want accepted: %t", text, err, want)
		}
	}
}

func FuzzSecureURL(f *testing.F) {
	for _, seed := range []string{"https://a.example:8443/b", "http://[::1]/", "http://a.example", "https://user:key@a.example?b#c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := setting.Literal(text, setting.Origin{}).ResolveSecureURL()
		if err != nil {
			return
		}
		// A request goes to what the URL says once it is written out again.
		sent, err := url.Parse(u.String())
		if err != nil || sent.User != nil || sent.RawQuery+sent.Fragment != "" || !safehttp.IsSecure(sent) || !safehttp.SameOrigin(sent, u) {
			t.Errorf("%q was taken for %v: %v", text, u, err)
		}
	})
}
