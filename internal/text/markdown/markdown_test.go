package markdown_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/text/markdown"
)

func TestOutline(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{"empty", "", "||"},
		{"a title", "# Refunds\n\nWhen we\npay back.\n\n## Limits\n### By card\n## How", "Refunds|When we pay back.|intro*1 limits:1 by-card:2 how:1"},
		{"no heading", "One.\n\nTwo.\n", "|One.|intro:1"},
		{"several of the first rank", "# A\n# B\nText\n### C", "|Text|a:1 b:1 c:2"},
		{"underlined", "Refunds\n=======\n\nLimits\n------\n", "Refunds||intro*1 limits:1"},
		{"not headings", "## A\n```\n# code\n```\n> # quoted\n\n- ```\n  # listed\n  ```\n\n<!--\n# hidden\n-->\n#tag", "|#tag|a:1"},
		{"markup", "# The *new* [`a_b`](http://x) &amp; \\*c\n## 1. **First** step", "The new a_b & *c||intro*1 1-first-step:1"},
		{"namesakes", "## A\n### Notes\n## B\n### Notes\n### Notes\n## A\n## A 2", "||a:1 notes:2 b:1 b-notes:2 b-notes-2:2 a-2:1 a-2-2:1"},
		{"other scripts", "## Größe\n## 返金\n## ???\n##", "||größe:1 返金:1 section:1 section-2:1"},
		{"front matter", "---\ntitle: \"Refunds\"\nowner: finance\n---\nText.\n## Intro", "Refunds|Text.|intro-2:1 intro:1"},
		{"a rule is no front matter", "---\n## A\n---\n", "||intro:1 a:1"},
		{"badges", "# App\n[![ci](a)](b)\n\nDoes things.", "App|Does things.|intro:1"},
		{"deep quotes", strings.Repeat(">", 1<<20) + "\n\n" + strings.Repeat("- ", 1<<19) + "a\n\n## A", "||intro:1 a:1"},
	}
	for _, test := range tests {
		d, err := markdown.Parse(test.text)
		if err != nil {
			t.Fatal(err)
		}
		var sections []string
		for _, s := range d.Sections {
			sections = append(sections, fmt.Sprint(s.ID, map[bool]string{false: ":", true: "*"}[s.Summarized], s.Level))
		}
		if got := d.Title + "|" + d.Summary + "|" + strings.Join(sections, " "); got != test.want {
			t.Errorf("%s: got %.200s, want %s", test.name, got, test.want)
		}
	}
}

func TestTooManyLines(t *testing.T) {
	if _, err := markdown.Parse(strings.Repeat("#\n", markdown.MaxLines+1)); !errors.Is(err, markdown.ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
}

func FuzzSectionsCoverTheText(f *testing.F) {
	f.Add("---\na: b\n---\n# T\n\ntext\n\n  ## A *b*\n### A\nB\n---\n```\n# c\n```\n##\n")
	f.Add("> a\n\t# b\n- c\n\n   d\n===\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		d, err := markdown.Parse(text)
		if err != nil {
			return
		}
		var covered string
		for _, s := range d.Sections {
			if found, _ := d.Find(s.ID); found != s || s.Start >= s.End || !utf8.ValidString(s.ID) {
				t.Fatalf("the id of %+v finds %+v", s, found)
			}
			if s.Level == 1 {
				covered += text[s.Start:s.End]
			}
		}
		if lost, ok := strings.CutSuffix(text, covered); !ok || strings.TrimSpace(lost) != "" {
			t.Fatalf("the sections give %q of %q", covered, text)
		}
	})
}
