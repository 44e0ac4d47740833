package shape

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

var longAdvice, _ = expr.NewScope(nil).Template(strings.Repeat("Ask for less. ", 30))

// reader calls a tool whose last step gave text.
type reader struct {
	t    interface{ Fatalf(string, ...any) }
	kind catalog.Kind
	text string
	room int
}

func (r reader) call(call tool.Call) (value.Object, error) {
	t := &catalog.Tool{Returns: catalog.Returns{Kind: r.kind, More: longAdvice, Limit: args.Paging{Default: 200, Max: 2000}}}
	t.ReadOnly = true
	page, err := PageOf(t, call, nil)
	if err != nil {
		return nil, err
	}
	result, _, err := Result(context.Background(), &engine.Run{Tool: t, Last: &backend.Reply{Text: r.text}}, page, r.room)
	return result, err
}

// pages follows the cursors to the end.
func (r reader) pages(call tool.Call) []value.Object {
	var pages []value.Object
	for len(pages) <= len(r.text) {
		page, err := r.call(call)
		if err != nil || value.Size(page) > r.room || page.Get("cut") != nil {
			r.t.Fatalf("in %d bytes, got %s and %v", r.room, value.ForModel(page), err)
		}
		pages = append(pages, page)
		if call.Cursor = value.Text(page.Get("next_cursor")); call.Cursor == "" {
			return pages
		}
	}
	r.t.Fatalf("paging does not end")
	return nil
}

func (r reader) checkText(limit int) {
	want, got := strings.ToValidUTF8(r.text, "\uFFFD"), ""
	for _, page := range r.pages(tool.Call{Limit: limit}) {
		shown := value.Text(page.Get("text"))
		lines := len(slices.Collect(strings.Lines(shown)))
		counts := fmt.Sprint(len(slices.Collect(strings.Lines(want))), lines, strings.Count(got, "\n")+1)
		if counts != fmt.Sprintf("%s %s %s", page.Get("total"), page.Get("showing"), page.Get("first_line")) || lines > limit {
			r.t.Fatalf("got %s, want the counts %s", value.ForModel(page), counts)
		}
		if got += shown; got != want && lines > 1 && !strings.HasSuffix(shown, "\n") {
			r.t.Fatalf("a line was split beside others: %s", value.ForModel(page))
		}
	}
	if got != want {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

// checkDocument reads each section, and finds the top ones to be the whole text.
func (r reader) checkDocument() {
	var got string
	outline := r.pages(tool.Call{})
	for _, page := range outline {
		for _, entry := range page.Get("sections").(value.List) {
			entry := entry.(value.Object)
			var text string
			for _, page := range r.pages(tool.Call{Section: value.Text(entry.Get("id"))}) {
				text += value.Text(page.Get("text"))
			}
			if entry.Get("bytes") != value.Int(len(text)) {
				r.t.Fatalf("got %d bytes for %s", len(text), value.ForModel(entry))
			}
			if entry.Get("level") == nil {
				got += text
			}
		}
	}
	// What the outline leaves out must be no more than it shows itself.
	lead, ok := strings.CutSuffix(textfile.Decode([]byte(strings.ToValidUTF8(r.text, "\uFFFD"))), got)
	summary := value.Text(outline[0].Get("summary"))
	if !ok || (strings.Contains(lead, "PROSE") && !strings.ContainsAny(lead, "#=") && !strings.Contains(summary, "PROSE")) {
		r.t.Fatalf("the sections give %q of %q", got, r.text)
	}
}

func anyText(t *rapid.T) string {
	var text strings.Builder
	for range rapid.IntRange(0, 25).Draw(t, "lines") {
		text.WriteString(rapid.SampledFrom([]string{"", "", "\n", "# ", "## ", "## ", "### ", "```"}).Draw(t, "start"))
		unit := rapid.SampledFrom([]string{"PROSE ", "é", "\x01", "\b", `"`, "😀", "\u2028", "\xff", "返"}).Draw(t, "unit")
		text.WriteString(strings.Repeat(unit, rapid.SampledFrom([]int{0, 1, 3, 30, 400}).Draw(t, "length")))
		text.WriteString(rapid.SampledFrom([]string{"\n", "\n", "\r\n", ""}).Draw(t, "end"))
	}
	return text.String()
}

func TestPagingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, room := anyText(t), rapid.SampledFrom([]int{512, 513, 600, 1000, 4000}).Draw(t, "room")
		reader{t, catalog.Text, text, room}.checkText(rapid.IntRange(1, 30).Draw(t, "limit"))
		reader{t, catalog.Document, text, room}.checkDocument()
	})
}

func FuzzPaging(f *testing.F) {
	f.Add("# T\n\nPROSE\n## A\n"+strings.Repeat("é\"", 300)+"\n### B\n## A", uint8(0))
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		reader{t, catalog.Text, text, 512 + int(n)}.checkText(int(n) + 1)
		reader{t, catalog.Document, text, 512 + int(n)}.checkDocument()
	})
}

func TestAnOutlineAtItsWidestFitsTheLeastRoom(t *testing.T) {
	long := strings.Repeat(`long"`, 60)
	text := "# " + long + "\n\n" + long + "\n" + strings.Repeat("## "+long+"\n### "+long+"\n", 20)
	reader{t, catalog.Document, text, 512}.checkDocument()
}

func TestAHugeLineIsContinued(t *testing.T) {
	reader{t, catalog.Text, "a\n" + strings.Repeat("x", 1<<20) + "\nb", 32 << 10}.checkText(200)
}

func TestACursorOutlivesGrowthButNotAnEdit(t *testing.T) {
	for _, kind := range []catalog.Kind{catalog.Text, catalog.Document} {
		r := reader{t, kind, strings.Repeat("## A heading\n", 60), 512}
		next := tool.Call{Cursor: value.Text(r.pages(tool.Call{})[0].Get("next_cursor"))}
		for text, holds := range map[string]bool{r.text + "## More\n": true, "## New\n" + r.text: false, "": false} {
			_, err := reader{t, kind, text, 512}.call(next)
			if (err == nil) != holds || (err != nil && !strings.Contains(err.Error(), "has changed")) {
				t.Errorf("%s of %.20q: got %v", kind, text, err)
			}
		}
		next.Section = "a-heading"
		if _, err := r.call(next); err == nil || !strings.Contains(err.Error(), "does not belong") {
			t.Errorf("%s: got %v for another call's cursor", kind, err)
		}
	}
}

func TestAnUnknownSectionNamesTheNearest(t *testing.T) {
	r := reader{t, catalog.Document, "## Limits\n## How to ask for a refund\n", 512}
	for asked, want := range map[string]string{
		"limts": "The nearest is limits.", "refund": "The nearest is how-to-ask-for-a-refund.", "zzz": "these: limits, how-to",
	} {
		if _, err := r.call(tool.Call{Section: asked}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", asked, err, want)
		}
	}
}
