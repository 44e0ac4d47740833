package textfile_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

func TestEachWayOfSavingGivesTheSameText(t *testing.T) {
	for _, saved := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, want := range []string{"", "a", "é\r\n😀\r", strings.Repeat("漢字 😀\r\n", 2000)} {
			content, err := saved.NewEncoder().String(want)
			if err != nil {
				t.Fatal(err)
			}
			read, err := io.ReadAll(textfile.NewReader(strings.NewReader(content)))
			if err != nil || string(read) != want || textfile.String(content) != want || string(textfile.Bytes([]byte(content))) != want {
				t.Errorf("%.20q saved as %s came back changed: %v", want, saved, err)
			}
			if got := textfile.Decode([]byte(content)); got != strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(want) {
				t.Errorf("%.20q saved as %s decodes to %.20q", want, saved, got)
			}
		}
	}
}

func TestBytesThatAreNotUTF8AreLeftForTheReaderToRefuse(t *testing.T) {
	for _, content := range []string{"caf\xe9", "\uFEFFcaf\xe9"} {
		if got := textfile.Decode([]byte(content)); got != "caf\xe9" {
			t.Errorf("%q became %q", content, got)
		}
	}
}

func FuzzAWholeTextReadsAsAStreamDoes(f *testing.F) {
	for _, seed := range []string{"", "a\r\nb\r", "\uFEFFa", "\xff\xfea\x00", "\xfe\xff\x00a\xd8", "\xef"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		want, err := io.ReadAll(textfile.NewReader(strings.NewReader(content)))
		if err != nil || textfile.String(content) != string(want) || !bytes.Equal(textfile.Bytes([]byte(content)), want) {
			t.Errorf("got %q, want %q: %v", textfile.String(content), want, err)
		}
		if got := textfile.Decode(content); strings.Contains(got, "\r") {
			t.Errorf("got %q", got)
		}
	})
}
