package shape

import (
	"context"
	"errors"
	"hash/crc32"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// text shows a run of whole lines, and part of one only if it alone is too large.
func (s shaper) text(ctx context.Context, source value.Value) (value.Object, error) {
	text, err := s.textOf(source)
	if err != nil {
		return nil, err
	}
	start := s.page.offset
	if !s.page.continues(text, start) {
		return nil, changed()
	}
	total, first := countLines(text), strings.Count(text[:start], "\n")+1
	advice := s.advice(ctx)
	return s.fitText(firstLines(text[start:], s.page.limit), func(shown string) value.Object {
		result := value.Object{
			{Name: "total", Value: value.Int(total)},
			{Name: "showing", Value: value.Int(countLines(shown))},
			{Name: "first_line", Value: value.Int(first)},
			{Name: "text", Value: value.String(shown)},
		}
		return append(result, s.continuation(text, start+len(shown), advice)...)
	}), nil
}

// textOf reads the source of a text or a document.
func (s shaper) textOf(source value.Value) (string, error) {
	if s.returns.At == nil && s.Last != nil && s.Last.Rows {
		source = nil // The step that gives the text was skipped.
	}
	switch source := source.(type) {
	case nil:
		return "", engine.NothingMatches()
	case value.List, value.Object:
		return "", errors.New("the tool returns text, but `returns.at` gives a list or an object; pick one of its fields")
	case value.Bytes:
		if text := string(source); utf8.ValidString(text) && !strings.ContainsRune(text, 0) {
			return text, nil
		}
		return "", tool.Errorf(tool.Rejected, "That is binary data, so it cannot be shown as text. Tell the user.")
	default:
		return strings.ToValidUTF8(value.Text(source), string(utf8.RuneError)), nil
	}
}

// fitText returns the result that is built around as much of text as fits.
func (s shaper) fitText(text string, build func(shown string) value.Object) value.Object {
	for share := s.room; ; {
		shown := leading(text, share)
		result := build(shown)
		over := value.Size(result) - s.room
		if over <= 0 {
			return result
		}
		if share <= 0 {
			return Fit(result, s.room, "")
		}
		share = min(share, value.Size(value.String(shown))-len(`""`)) - over
	}
}

// leading returns the start of text that takes at most room bytes as JSON. It
// ends with a line if it can, and holds at least a character, so that paging ends.
func leading(text string, room int) string {
	for at, r := range text {
		if room -= escapedSize(r); room >= 0 || at == 0 {
			continue
		}
		if lineEnd := strings.LastIndexByte(text[:at], '\n'); lineEnd >= 0 {
			return text[:lineEnd+1]
		}
		return text[:at]
	}
	return text
}

func escapedSize(r rune) int {
	switch {
	case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
		return len(`\n`)
	case r < ' ':
		return len(`\u0000`)
	default:
		return utf8.RuneLen(r)
	}
}

// continuation is the fields that lead to what follows text[:end].
func (s shaper) continuation(text string, end int, advice string) value.Object {
	var cursor value.Value
	var hint string
	switch {
	case text == "":
		hint, advice = "The text is empty.", ""
	case end == len(text):
		return nil
	case !s.Tool.ReadOnly:
		hint = "The rest is left out; get it with a read tool."
	case text[end-1] != '\n':
		cursor, hint = s.page.cursorAt(end, text[:end]), "The last line goes on. For the rest, repeat the call with cursor set to next_cursor."
	default:
		cursor, hint = s.page.cursorAt(end, text[:end]), "For more, repeat the call with cursor set to next_cursor."
	}
	return value.Object{{Name: "next_cursor", Value: cursor}, {Name: "hint", Value: sentences(hint, advice)}}
}

// cursorAt makes a cursor that holds for as long as what was seen stays as it
// is. A log may grow between pages; an edit above would skip or repeat text.
func (p Page) cursorAt(offset int, seen string) value.Value {
	return value.String(p.encode(position{offset: offset, number: 1, size: 1, token: checksum(seen)}))
}

// continues reports whether text[:seen] is what the call's cursor was made after.
func (p Page) continues(text string, seen int) bool {
	return p.offset == 0 || (seen < len(text) && utf8.RuneStart(text[seen]) && p.token == checksum(text[:seen]))
}

func checksum(text string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(text))), 36)
}

func changed() error {
	return tool.Errorf(tool.InvalidArguments, "The text has changed since cursor was given. Leave cursor out to start again.")
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text[:len(text)-1], "\n") + 1
}

func firstLines(text string, count int) string {
	end := 0
	for line := range strings.Lines(text) {
		if count--; count < 0 {
			break
		}
		end += len(line)
	}
	return text[:end]
}
