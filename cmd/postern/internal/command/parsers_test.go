package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2026-03-01T09:30:00+02:00", "2026-03-01", "0001-01-01", "99999d", "36h", "-1h", "0", "1.5d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var at time.Time
		if err := (moment{&at}).Set(text); (err == nil) == at.IsZero() {
			t.Errorf("%q gives %v and %v", text, at, err)
		}
		if (age{&at}).Set(text) == nil && at.After(time.Now()) {
			t.Errorf("%q ago is %v", text, at)
		}
	})
}

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"7", "7:" + strings.Repeat("ab", 32), "-1", "99999999999999999999", "7:", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := parseAfter(text)
		if err != nil {
			return
		}
		path := filepath.Join(t.TempDir(), "cursor")
		if err := os.WriteFile(path, []byte("\uFEFF"+text+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		for range 2 { // The first has written it anew.
			if got, err := openCursor(path); err != nil || got != want || got.Seq < 0 {
				t.Errorf("%q is kept as %v (%v), want %v", text, got, err, want)
			}
		}
	})
}

func FuzzReadToken(f *testing.F) {
	for _, seed := range []string{"a.b.c\n", "\uFEFFbearer a\r\n", "Bearer", `{"access_token":"a"}`, "a\nb", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		token, err := readToken("-", strings.NewReader(content))
		if (err == nil) == (token == "") || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q gives %q and %v", content, token, err)
		}
	})
}

func FuzzNoCellIsAFormula(f *testing.F) {
	for _, seed := range []string{"=1+1", ` "@a`, "a;-1;+2", "\t=1", "a\n＝1", ";;=="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for part := range strings.SplitSeq(textCell(text), ";") {
			first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, ` "`))
			if strings.ContainsRune("=+-@＝＋－＠", first) || strings.ContainsAny(part, "\t\r\n") {
				t.Errorf("%q is written as %q", text, textCell(text))
			}
		}
	})
}
