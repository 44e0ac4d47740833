// Package textfile undoes the ways in which editors and shells save text. Each
// function drops a byte order mark, and turns UTF-16 that has one, as Windows
// PowerShell writes it, into UTF-8. All other bytes stay as they are.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decoder never fails.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// mayHaveMark spares nearly every text a copy.
func mayHaveMark[T string | []byte](content T) bool {
	return len(content) > 0 && (content[0] == 0xEF || content[0] >= 0xFE)
}

// Decode also ends each line with \n.
func Decode[T string | []byte](content T) string {
	// Unlike a Replacer, these copy nothing where there is nothing to replace.
	return strings.ReplaceAll(strings.ReplaceAll(String(string(content)), "\r\n", "\n"), "\r", "\n")
}

// String leaves the ends of lines alone.
func String(content string) string {
	if mayHaveMark(content) {
		content, _, _ = transform.String(decoder(), content)
	}
	return content
}

// Bytes leaves the ends of lines alone. It may return content itself.
func Bytes(content []byte) []byte {
	if mayHaveMark(content) {
		content, _, _ = transform.Bytes(decoder(), content)
	}
	return content
}

// NewReader leaves the ends of lines alone.
func NewReader(content io.Reader) io.Reader { return transform.NewReader(content, decoder()) }
