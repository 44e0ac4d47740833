package update

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// edit is the text that a scalar is to have.
type edit struct {
	at   *yamldoc.Node
	text string
}

// file is the new content of one of the catalog's files.
type file struct {
	name    string
	content []byte
}

// rewrite returns the files that the edits change.
func rewrite(edits []edit) ([]*file, error) {
	wanted, byFile := map[string]string{}, map[string][]edit{}
	for _, e := range edits {
		text, known := wanted[e.at.Place()]
		if known && text != e.text {
			return nil, fmt.Errorf("%s is shared by tools that now need different values; give each its own", e.at.Place())
		}
		if wanted[e.at.Place()] = e.text; !known && e.text != e.at.RawText() {
			name := e.at.Problem("").File
			byFile[name] = append(byFile[name], e)
		}
	}
	var files []*file
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		if catalog.IsStream(name) {
			return nil, fmt.Errorf("%s is not a regular file, so it cannot be updated; give -c the catalog itself", name)
		}
		content, err := os.ReadFile(name)
		if err == nil {
			content, err = replace(name, content, byFile[name])
		}
		if err != nil {
			return nil, err
		}
		files = append(files, &file{name, content})
	}
	return files, nil
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// replace changes the scalars where they stand, and keeps every other byte. An encoder would lay out the whole file anew.
func replace(name string, content []byte, edits []edit) ([]byte, error) {
	text := textfile.String(string(content))
	if !bytes.Equal(encodeLike(content, text), content) {
		return nil, fmt.Errorf("%s would not be written back as it is; save it as UTF-8", name)
	}
	lines := append([][]int{{0, 0}}, lineEnd.FindAllStringIndex(text, -1)...)
	starts := map[int]edit{}
	for _, e := range edits {
		place := e.at.Problem("")
		from := lines[min(place.Line, len(lines))-1][1]
		for range place.Column - 1 {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += size
		}
		if at := strings.Index(text[from:], e.at.RawText()); at >= 0 {
			starts[from+at] = e
		}
	}
	var out strings.Builder
	done := 0
	for _, start := range slices.Sorted(maps.Keys(starts)) {
		if start >= done {
			out.WriteString(text[done:start] + starts[start].text)
			done = start + len(starts[start].at.RawText())
		}
	}
	edited := encodeLike(content, out.String()+text[done:])
	return edited, verify(name, content, edited, edits)
}

// verify reads both versions, since a scalar with an escape or a fold is not in the file as it reads.
func verify(name string, before, after []byte, edits []edit) error {
	wanted := map[string]string{}
	for _, e := range edits {
		wanted[e.at.Place()] = e.text
	}
	var problems yamldoc.Problems
	old, edited := slices.Collect(yamldoc.Parse(name, before, &problems).All()), slices.Collect(yamldoc.Parse(name, after, &problems).All())
	fault := edits[0].at
	isAsWanted := func(was, is *yamldoc.Node) bool {
		text, isEdited := wanted[was.Place()]
		if !isEdited {
			return is.RawText() == was.RawText()
		}
		fault = was
		return is.IsText() && is.RawText() == text
	}
	if len(problems) > 0 || !slices.EqualFunc(old, edited, isAsWanted) {
		return fmt.Errorf("%s cannot be renewed where it stands; write its value on one line, with no escapes", fault.Place())
	}
	return nil
}

// encodeLike gives a text the encoding and the byte order mark of the original.
func encodeLike(original []byte, text string) []byte {
	for mark, encoding := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": unicode.UTF8BOM,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(original, []byte(mark)) {
			encoded, _ := encoding.NewEncoder().Bytes([]byte(text)) // These encode any text.
			return encoded
		}
	}
	return []byte(text)
}
