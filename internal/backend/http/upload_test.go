package http

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"testing"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/value"
)

// Whatever a caller sends, a server reads one text and one file, as they were given.
func FuzzMultipart(f *testing.F) {
	f.Add("note", "a\r\n--x--", "résumé 1;b=c.pdf", "text/csv; charset=utf-8")
	f.Add(`a"; filename="b`, "", "c", "text/plain")
	f.Add("note", "", "a.txt\r\nX-Admin: 1", "text/plain")
	f.Add("note", "", "a.txt", "text/plain; a=\"\r\nX-Admin: 1\"")
	f.Add("note\r\n\r\nb", "", "../a.txt", "text/plain")
	f.Fuzz(func(t *testing.T, name, text, filename, mediaType string) {
		fields := value.Object{{Name: name, Value: value.String(text)}, {Name: "file", Value: value.Texts("filename", filename, "content", text, "content_type", mediaType)}}
		body, contentType, err := encodeMultipart(fields, 1<<20)
		if err != nil || !utf8.ValidString(name+" "+filename) {
			return
		}
		_, parameters, _ := mime.ParseMediaType(contentType)
		parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
		for headers, want := range [][2]string{{name, ""}, {"file", filename}} {
			part, err := parts.NextRawPart()
			if err != nil {
				t.Fatal(err)
			}
			content, _ := io.ReadAll(part)
			if got := [2]string{part.FormName(), part.FileName()}; got != want || string(content) != text || len(part.Header) != headers+1 {
				t.Fatalf("got %q with %q, want %q, in %q", got, content, want, body)
			}
		}
		if _, err := parts.NextRawPart(); err == nil {
			t.Fatalf("there is a third part in %q", body)
		}
	})
}
