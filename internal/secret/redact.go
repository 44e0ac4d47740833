// Package secret hides the secrets that a reply or an error repeats, however they are escaped.
package secret

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// Mask stands where a secret was.
	Mask = "[redacted]"
	// ShortestSought spares values such as x, 8080 and false, which replies hold by chance.
	ShortestSought = 6
	// probeBytes of a secret are enough to find it in an error, since backends cut what they quote.
	probeBytes = 12
)

// Secrets masks each secret in text. It returns text itself if none is there.
func Secrets(text []byte, secrets []string) []byte {
	// The longest first, so that no part of it is left beside a shorter one's mask.
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	if !slices.IsSortedFunc(secrets, longestFirst) {
		secrets = slices.SortedFunc(slices.Values(secrets), longestFirst)
	}
	for _, secret := range secrets {
		if len(secret) >= ShortestSought {
			text = hide(text, secret)
		}
	}
	return text
}

func hide(text []byte, secret string) []byte {
	var hidden []byte
	copied := 0
	for at := nextStart(text, 0, secret); at >= 0; {
		size, whole := spelled(text[at:], secret)
		if whole {
			hidden = append(append(hidden, text[copied:at]...), Mask...)
			copied = at + size
		}
		at = nextStart(text, max(at+1, copied), secret)
	}
	if hidden == nil {
		return text
	}
	return append(hidden, text[copied:]...)
}

// Excerpt is for an error on its way to the log. It returns the first size bytes
// of text, and an ellipsis if there are more. The mask stands for each secret
// however short, and for the start of one that was cut.
func Excerpt(text string, size int, secrets []string, mask string) string {
	// The extra bytes, enough for a probe in the longest escapes, find a secret that the cut divides.
	searched := []byte(text[:min(len(text), size+4*probeBytes)])
	hidden := make([]bool, len(searched))
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		mark(hidden, searched, secret)
	}
	var shown strings.Builder
	for i := range min(len(text), size) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(mask)
		}
	}
	if len(text) > size {
		shown.WriteString("…")
	}
	return shown.String()
}

// mark tries every start, since a part of a secret may overlap the whole.
func mark(hidden []bool, text []byte, secret string) {
	for at := nextStart(text, 0, secret); at >= 0; at = nextStart(text, at+1, secret) {
		if size, whole := spelled(text[at:], secret); whole || size >= probeBytes {
			for i := range size {
				hidden[at+i] = true
			}
		}
	}
}
