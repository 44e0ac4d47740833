package importer

import (
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	longestNote    = 300
	longestSummary = 100
	mostMarks      = 4
)

// Plain returns a source's text as one line of at most size bytes, in which every character shows.
func Plain(text string, size int) string {
	var plain strings.Builder
	gap, marks := false, 0
	for _, r := range text {
		switch {
		case plain.Len() > size:
			return value.Shorten(plain.String(), size)
		case unicode.IsSpace(r):
			gap, marks = plain.Len() > 0, 0
			continue
		case (r < ' ' || r > '~') && legible.Hides(string(r)):
			continue
		case !unicode.IsMark(r):
			marks = 0
		default:
			if marks++; marks > mostMarks {
				continue
			}
		}
		if gap {
			plain.WriteByte(' ')
		}
		plain.WriteRune(r)
		gap = false
	}
	return value.Shorten(plain.String(), size)
}

// Literal returns text so that it stays text where the catalog expands ${…}.
func Literal(text string) string {
	// A last $ would escape a ${ that follows it.
	kept := strings.TrimRight(text, "$")
	if dollars := text[len(kept):]; dollars != "" {
		return Literal(kept) + `${"` + dollars + `"}`
	}
	return strings.ReplaceAll(text, "${", "$${")
}

// hides reports whether data, which cannot be cleaned as words can, has characters that do not show.
func hides(v value.Value) bool {
	found := false
	value.Rewrite(v, func(text string) string {
		found = found || legible.Hides("x"+text+"x") // A space at either end is only a space.
		return text
	})
	return found
}

// firstSentence is what a listing has room for.
func firstSentence(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if end := strings.Index(line, ". "); end >= 0 {
		line = line[:end+1]
	}
	return Plain(line, longestSummary)
}

// withSentence adds a sentence to a description, which may be empty.
func withSentence(text, sentence string) string {
	if text == "" {
		return sentence
	}
	if strings.TrimRight(text, ".!?…") == text {
		text += "."
	}
	return text + " " + sentence
}
