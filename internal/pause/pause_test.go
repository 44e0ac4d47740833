package pause

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/tool"
)

var (
	find = &catalog.Tool{Tool: tool.Tool{Name: "shop_find"}, Service: &catalog.Service{Name: "shop"}}
	ann  = tool.Caller{Subject: "007", Email: "Ann@example.com", Client: "https://app.example.com/id"}
)

func TestWhatASelectorCovers(t *testing.T) {
	for s, want := range map[Selector]bool{
		{All, ""}: true, {Caller, "007"}: true, {Caller, "ann@EXAMPLE.com"}: true, {Client, ann.Client}: true, {Tool, "shop_find"}: true, {Service, "shop"}: true,
		{Caller, "7"}: false, {Caller, ann.Client}: false, {Client, "007"}: false, {Tool, "find"}: false, {Service, "shop_find"}: false,
	} {
		if blinded := s.Blinded(); s.Covers(find, ann) != want || blinded.Covers(find, ann) != want || !blinded.Is(s) || blinded.Check() != nil {
			t.Errorf("%v, or %v, does not give %v", s, blinded, want)
		}
	}
}

func TestAFileThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	for _, file := range []string{
		"", "# none", "pauses:", "pauses: {}", "[]", "pause: []", "pauses: [all]", "pauses: [{}]", "pauses: [~]", "pauses: [{all: false}]", "pauses: [{all: }]",
		"pauses: [{tool: }]", "pauses: [{tool: 'shop_*'}]", "pauses: [{tool: a, caller: b}]", "pauses: [{tools: a}]", "pauses: [{caller: [a, b]}]",
		"pauses: [{caller: ' a'}]", "pauses: [{caller: a\u200b}]", "pauses: [{caller: “a”}]", "pauses: [{caller_digest: a}]", "pauses: []\npauses: []",
		"pauses: []\n" + strings.Repeat("#", maxFileBytes),
	} {
		if got, err := Parse("p.yaml", []byte(file)); err == nil {
			t.Errorf("%.60q is read as %v", file, got)
		}
	}
	got, err := Parse("p.yaml", []byte("\ufeffpauses:\r\n- caller: 007\r\n  reason: It loops.\r\n- all: true\r\n"))
	if !slices.Equal(got, []Selector{{Caller, "007"}, {All, ""}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("pauses: []"))
	f.Add([]byte("pauses: [{caller: 'a \"b\\', reason: c}, {all: true}, {tool: x_y}, {client: é}]"))
	f.Add(Format([]Selector{Selector{Caller, "ann"}.Blinded()}))
	f.Fuzz(func(t *testing.T, content []byte) {
		selectors, err := Parse("p.yaml", content)
		if err != nil || len(content) > maxFileBytes/4 {
			return
		}
		again, err := Parse("p.yaml", Format(selectors))
		if !slices.Equal(again, selectors) || slices.ContainsFunc(selectors, func(s Selector) bool { return s.Check() != nil }) {
			t.Errorf("%v comes back as %v, %v", selectors, again, err)
		}
	})
}

func TestOnlyAGoodFileAtRestLiftsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "pauses.yaml")
		var logs strings.Builder
		log := slog.New(slog.NewTextHandler(&logs, nil))
		if _, err := Watch(path, log); err == nil {
			t.Fatal("a missing file starts")
		}
		if err := Save(path, nil); err != nil {
			t.Fatal(err)
		}
		w, err := Watch(path, log)
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		for _, step := range []struct {
			file   string
			after  time.Duration
			paused bool
		}{
			{"pauses: [{service: shop}]", 2 * pollEvery, true},
			{"pauses: [{service: sh", time.Minute, true},
			{"", time.Minute, true},
			{"gone", time.Minute, true},
			{"pauses:\n- service: sh", 2 * pollEvery, true},
			{"pauses: []", time.Minute, false},
		} {
			if err = os.WriteFile(path, []byte(step.file), 0o600); step.file == "gone" {
				err = os.Remove(path)
			}
			time.Sleep(step.after)
			if refusal := w.Check(find, ann); err != nil || (refusal != nil) != step.paused {
				t.Errorf("after %q: %v, %v", step.file, refusal, err)
			}
		}
		if w.Close(); strings.Count(logs.String(), "those before still hold") != 3 {
			t.Errorf("each fault should be logged once:\n%s", &logs)
		}
	})
}
