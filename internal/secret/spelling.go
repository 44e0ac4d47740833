package secret

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// nextStart returns the first place from an offset on where the secret may begin, or -1.
func nextStart(text []byte, from int, secret string) int {
	if secret == "" {
		return -1
	}
	// Encoders leave letters and digits alone, so those at the start find the candidates.
	anchor := secret[:min(len(secret), probeBytes)]
	if end := strings.IndexFunc(anchor, escapable); end >= 0 {
		anchor = anchor[:end]
	}
	var skip int
	if anchor != "" {
		skip = bytes.Index(text[from:], []byte(anchor))
	} else {
		skip = slices.IndexFunc(text[from:], func(b byte) bool { return b == secret[0] || b == '\\' || b == '%' || b == '+' })
	}
	if skip < 0 {
		return -1
	}
	return from + skip
}

func escapable(r rune) bool {
	return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// escaping returns the length of r's escape at the start of text, or 0.
type escaping func(text []byte, r rune) int

// escapings are tried one by one, since a secret may hold what another would take for an escape.
var escapings = []escaping{
	func(text []byte, r rune) int { return cmp.Or(backslashEscape(text, r), urlEscape(text, r)) },
	backslashEscape, urlEscape, sqlEscape,
}

// spelled returns how many bytes at the start of text spell the secret, or else as much of it as they do.
func spelled(text []byte, secret string) (size int, whole bool) {
	for size < min(len(text), len(secret)) && text[size] == secret[size] {
		size++
	}
	if size == len(secret) {
		return size, true
	}
	if !strings.ContainsFunc(secret[:size+1], escapable) {
		return size, false
	}
	for _, escape := range escapings {
		n, whole := escape.spelled(text, secret)
		if whole {
			return n, true
		}
		size = max(size, n)
	}
	return size, false
}

func (escape escaping) spelled(text []byte, secret string) (size int, whole bool) {
	for _, r := range secret {
		rest := text[size:]
		n := 0
		if escapable(r) {
			n = escape(rest, r)
		}
		if n == 0 {
			var found rune
			if found, n = utf8.DecodeRune(rest); n == 0 || found != r {
				return size, false
			}
		}
		size += n
	}
	return size, true
}

// maxBackslashes stand before a character of JSON that is itself in a JSON string.
const maxBackslashes = 3

// shortEscapes gives what follows the backslash.
var shortEscapes = map[rune]byte{'"': '"', '/': '/', '\a': 'a', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v'}

// backslashEscape knows the strings of JSON and of Go.
func backslashEscape(text []byte, r rune) int {
	if r == '\\' && bytes.HasPrefix(text, []byte(`\\`)) {
		return 2
	}
	if n := codeEscape(text, r); n > 0 {
		return n
	}
	high, low := utf16.EncodeRune(r)
	if first := codeEscape(text, high); first > 0 && utf16.RuneLen(r) == 2 {
		if second := codeEscape(text[first:], low); second > 0 {
			return first + second
		}
	}
	return 0
}

func codeEscape(text []byte, code rune) int {
	slashes := 0
	for slashes < min(len(text), maxBackslashes) && text[slashes] == '\\' {
		slashes++
	}
	if slashes == 0 || slashes == len(text) {
		return 0
	}
	digits := 0
	switch text[slashes] {
	case 'x':
		digits = 2
	case 'u':
		digits = 4
	case 'U':
		digits = 8
	}
	if letter, short := shortEscapes[code]; (short && letter == text[slashes]) || hasHex(text[slashes+1:], digits, uint64(code)) {
		return slashes + 1 + digits
	}
	return 0
}

func urlEscape(text []byte, r rune) int {
	if r == ' ' && bytes.HasPrefix(text, []byte("+")) {
		return 1
	}
	size := 0
	for _, b := range []byte(string(r)) {
		if rest := text[size:]; len(rest) == 0 || rest[0] != '%' || !hasHex(rest[1:], 2, uint64(b)) {
			return 0
		}
		size += len("%00")
	}
	return size
}

func sqlEscape(text []byte, r rune) int {
	if r == '\'' && bytes.HasPrefix(text, []byte("''")) {
		return 2
	}
	return 0
}

func hasHex(text []byte, digits int, want uint64) bool {
	if digits == 0 || len(text) < digits {
		return false
	}
	got, err := strconv.ParseUint(string(text[:digits]), 16, 32)
	return err == nil && got == want
}
