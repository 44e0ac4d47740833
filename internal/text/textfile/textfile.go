// Package textfile undoes the ways in which editors and shells save text.
package textfile

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
)

// Decode returns content with no byte order mark and with \n for each line's
// end. It turns UTF-16, which Windows PowerShell writes, into UTF-8.
func Decode(content []byte) string {
	text := string(content)
	switch {
	case len(content)%2 != 0:
	case bytes.HasPrefix(content, []byte{0xFF, 0xFE}):
		text = fromUTF16(content, binary.LittleEndian)
	case bytes.HasPrefix(content, []byte{0xFE, 0xFF}):
		text = fromUTF16(content, binary.BigEndian)
	}
	// Unlike a Replacer, these copy nothing where there is nothing to replace.
	return strings.ReplaceAll(strings.ReplaceAll(strings.TrimLeft(text, "\uFEFF"), "\r\n", "\n"), "\r", "\n")
}

func fromUTF16(content []byte, order binary.ByteOrder) string {
	units := make([]uint16, 0, len(content)/2)
	for pair := range slices.Chunk(content, 2) {
		units = append(units, order.Uint16(pair))
	}
	return string(utf16.Decode(units))
}
