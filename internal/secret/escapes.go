package secret

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// kinds is a set of the kinds of escape.
type kinds uint8

const (
	backslash kinds = 1 << iota // the strings of JSON and of Go
	inURL
	inSQL
)

// kindOf returns the kind of escape that may begin with b, or 0.
func kindOf(b byte) kinds {
	switch b {
	case '\\':
		return backslash
	case '%', '+':
		return inURL
	case '\'':
		return inSQL
	default:
		return 0
	}
}

// escapable is false for letters and digits, which encoders leave alone.
func escapable(r rune) bool {
	return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// escape is size bytes of text that stand for meaning. The zero escape is none.
type escape struct {
	meaning string
	size    int
}

// escapesAt returns the readings of the start of text. \\n has two: a backslash,
// and a line feed that was escaped twice.
func escapesAt(text []byte) (readings [2]escape) {
	switch {
	case text[0] == '+':
		readings[0] = escape{" ", 1}
	case text[0] == '%':
		if code := hex(text[1:], 2); code >= 0 && escapable(code) {
			readings[0] = escape{string([]byte{byte(code)}), len("%00")}
		}
	case bytes.HasPrefix(text, []byte(`''`)), bytes.HasPrefix(text, []byte(`\\`)):
		readings[0] = escape{string(text[:1]), 2}
	}
	r, size := codeAt(text)
	if utf16.IsSurrogate(r) {
		low, more := codeAt(text[size:])
		r, size = utf16.DecodeRune(r, low), size+more
	}
	if utf8.ValidRune(r) && escapable(r) {
		readings[1] = escape{string(r), size}
	}
	return readings
}

// maxBackslashes stand before a character of JSON that is itself in a JSON string.
const maxBackslashes = 3

var (
	shortEscapes = map[byte]rune{'"': '"', '/': '/', 'a': '\a', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	hexDigits    = map[byte]int{'x': 2, 'u': 4, 'U': 8}
)

// codeAt reads an escape such as \n or \u00e9. The code is -1 if there is none.
func codeAt(text []byte) (code rune, size int) {
	for size < min(len(text), maxBackslashes) && text[size] == '\\' {
		size++
	}
	if size == 0 || size == len(text) {
		return -1, 0
	}
	if r, short := shortEscapes[text[size]]; short {
		return r, size + 1
	}
	digits := hexDigits[text[size]]
	return hex(text[size+1:], digits), size + 1 + digits
}

// hex returns the number that the first digits of text spell, or -1.
func hex(text []byte, digits int) rune {
	if len(text) < digits {
		return -1
	}
	code, err := strconv.ParseUint(string(text[:digits]), 16, 31)
	if err != nil {
		return -1
	}
	return rune(code)
}
