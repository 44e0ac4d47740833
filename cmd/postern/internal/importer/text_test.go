package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
)

func TestPlain(t *testing.T) {
	for from, want := range map[string]string{
		" a\r\n\tb ": "a b", "a\u202e\U000E0041\x1b\xffb": "ab", "${x} é": "${x} é", strings.Repeat("é", 9): "ééé…",
	} {
		if got := Plain(from, 10); got != want {
			t.Errorf("%q: got %q, want %q", from, got, want)
		}
	}
}

func FuzzPlain(f *testing.F) {
	f.Add(" a\u200b \u0301\u0301\u0301\u200b\u0301\u0301\n${b} \xff")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Plain(text, 40); len(got) > 40 || !utf8.ValidString(got) || legible.Hides(got) || Plain(got, 40) != got {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnyTextComesBackAsText(t *testing.T) {
	piece := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		"${caller.subject}", "$", "${", "}", ": ", " #", "\n", "- ", "'", `"`, `\`, "null", "~", "1e3", "010", "<<", "*a", "&a", "!!", "|", ",",
		"[", " ", "---", "a", "2001-01-01", "\u2028", strings.Repeat("many words ", 12),
	}))
	file := filepath.Join(t.TempDir(), "postern.yaml")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "pieces"), "")
		plain := Plain(text, longestDoes)
		if plain == "" {
			return
		}
		offer := NewOffer(upstreamOf(Candidate{ID: text, Summary: text, Reads: true, Fill: func(d *Draft) error {
			d.Notef("%s", text)
			d.Add(Param{Name: text, Description: text, Schema: value.Object{{Name: "enum", Value: value.Strings([]string{plain})}}})
			sent := value.Object{{Name: "fixed", Value: value.String(Literal(text))}}
			d.Keys = value.Object{{Name: "mcp", Value: value.Object{{Name: "tool", Value: value.String(text)}, {Name: "args", Value: sent}}}}
			return nil
		}}), "")
		result, err := offer.Build(offer.Entries)
		if err != nil || len(result.Tools) != 1 {
			t.Fatalf("got %+v and %v", result, err)
		}
		if err := os.WriteFile(file, []byte(result.Catalog), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := catalog.Load(catalog.Source{File: file})
		if err != nil {
			t.Fatal(err)
		}
		tool := loaded.ReadTools()[0]
		published, _ := value.Parse(tool.Args.InputSchema(), value.DefaultLimits())
		argument := published.(value.Object).Get("properties").(value.Object)[0].Value.(value.Object)
		sent, _ := tool.Steps[0].Request.(*mcpspec.Request).Args.Optional(t.Context(), nil)
		got := value.List{
			value.String(tool.Description), argument.Get("description"), argument.Get("enum").(value.List)[0],
			value.String(tool.Steps[0].Request.(*mcpspec.Request).Tool), sent.(value.Object).Get("fixed"),
		}
		described := plain
		if !keepsSense.MatchString(text) {
			described = withSentence(plain, "The source calls it `"+Plain(text, longestSummary)+"`.")
		}
		if want := value.Strings([]string{plain, described, plain, text, text}); !value.Equal(got, want) {
			t.Fatalf("got %s, want %s, from:\n%s", value.JSON(got), value.JSON(want), result.Catalog)
		}
	})
}

func upstreamOf(candidates ...Candidate) *Source {
	return &Source{Candidates: candidates, Address: func(variable Variable) value.Object {
		return value.Object{{Name: "type", Value: value.String("mcp")}, {Name: "url", Value: variable("URL")}}
	}}
}

func TestANameDependsOnNoOtherTool(t *testing.T) {
	long := strings.Repeat("x", 70)
	var all []Candidate
	for _, id := range []string{"a:b.c", "a.b:c", "a_b_c", "read", "", "日本", long, long + "y"} {
		all = append(all, Candidate{ID: id})
	}
	for i, e := range NewOffer(upstreamOf(all...), "up").Entries {
		alone := NewOffer(upstreamOf(all[i]), "up").Entries[0]
		if e.Key != alone.Key || e.LeftOut != "" || !portable.MatchString("up_"+e.Key) {
			t.Errorf("%q: got %+v among others, and %s alone", e.ID, e, alone.Key)
		}
	}
}
