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

// Decode also ends each line with \n.
func Decode(content []byte) string {
	// Unlike a Replacer, these copy nothing where there is nothing to replace.
	return strings.ReplaceAll(strings.ReplaceAll(String(string(content)), "\r\n", "\n"), "\r", "\n")
}

// String leaves the ends of lines alone.
func String(content string) string {
	text, _, _ := transform.String(decoder(), content)
	return text
}

// Bytes leaves the ends of lines alone.
func Bytes(content []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), content)
	return text
}

// NewReader leaves the ends of lines alone.
func NewReader(content io.Reader) io.Reader { return transform.NewReader(content, decoder()) }
