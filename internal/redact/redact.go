// Package redact hides the secrets that a backend echoes, however JSON or a URL escapes them.
package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// Mask stands where a secret was.
	Mask = "[redacted]"
	// shortestSought spares values such as x, 8080 and false, which replies hold by chance.
	shortestSought = 6
)

// Secrets masks each secret in text. It returns text itself if none is there.
func Secrets(text []byte, secrets []string) []byte {
	// The longest first, so that no part of it is left beside a shorter one's mask.
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		if len(secret) >= shortestSought {
			text = hide(text, secret)
		}
	}
	return text
}

func hide(text []byte, secret string) []byte {
	// Encoders leave letters and digits alone, so those at the start find the candidates.
	anchor := []byte(secret)
	if end := strings.IndexFunc(secret, escapable); end >= 0 {
		anchor = anchor[:end]
	}
	var hidden []byte
	copied := 0
	for at := 0; at < len(text); {
		skip := bytes.Index(text[at:], anchor)
		if skip < 0 {
			break
		}
		at += skip
		size := spelled(text[at:], secret)
		if size > 0 {
			hidden = append(append(hidden, text[copied:at]...), Mask...)
			copied = at + size
		}
		at += max(size, 1)
	}
	if hidden == nil {
		return text
	}
	return append(hidden, text[copied:]...)
}

func escapable(r rune) bool {
	return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// spelled returns the length of the secret at the start of text, with any of
// its characters escaped, or 0 if it is not there.
func spelled(text []byte, secret string) int {
	if len(text) >= len(secret) && string(text[:len(secret)]) == secret {
		return len(secret)
	}
	size := 0
	for _, r := range secret {
		rest := text[size:]
		n := 0
		if escapable(r) {
			n = cmp.Or(jsonEscape(rest, r), urlEscape(rest, r))
		}
		if n == 0 {
			var found rune
			if found, n = utf8.DecodeRune(rest); n == 0 || found != r {
				return 0
			}
		}
		size += n
	}
	return size
}

// maxBackslashes stand before a character of JSON that is itself in a JSON string.
const maxBackslashes = 3

// jsonEscape returns the length of r's escape at the start of text, or 0.
func jsonEscape(text []byte, r rune) int {
	if r == '\\' && bytes.HasPrefix(text, []byte(`\\`)) {
		return 2
	}
	size := 0
	var units [2]uint16
	for _, unit := range utf16.AppendRune(units[:0], r) {
		rest := text[size:]
		slashes := 0
		for slashes < min(len(rest), maxBackslashes) && rest[slashes] == '\\' {
			slashes++
		}
		switch rest = rest[slashes:]; {
		case slashes == 0 || len(rest) == 0:
			return 0
		case (r == '"' || r == '/') && rune(rest[0]) == r:
			return slashes + 1
		case rest[0] != 'u' || !hasHex(rest[1:], 4, uint64(unit)):
			return 0
		}
		size += slashes + len("u0000")
	}
	return size
}

// urlEscape returns the length of r's escape at the start of text, or 0.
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

func hasHex(text []byte, digits int, want uint64) bool {
	if len(text) < digits {
		return false
	}
	got, err := strconv.ParseUint(string(text[:digits]), 16, 16)
	return err == nil && got == want
}
