// Package secret hides the secrets that a reply, a log line or a record repeats,
// however they are escaped. A secret is a credential or a sensitive value.
package secret

import (
	"encoding/base64"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	// Mask stands where a credential was.
	Mask = "[redacted]"
	// ShortestCredential spares values such as x, 8080 and false, which replies hold by chance.
	ShortestCredential = 6
	// A sensitive value shorter than shortestSensitive is hidden only where it stands alone.
	shortestSensitive = 3
	// The start of a secret counts from these lengths on. In an error it is short,
	// since backends cut what they quote.
	prefixInError, prefixInRecord = 12, 64
)

// New returns a Matcher of credentials. It also seeks each line of one.
func New(credentials ...string) *Matcher {
	secrets := make([]sought, 0, len(credentials))
	add := func(text string) {
		if len(text) >= ShortestCredential {
			secrets = append(secrets, sought{text: text, mask: Mask})
		}
	}
	for _, text := range credentials {
		add(text)
		if !utf8.ValidString(text) {
			add(string([]rune(text))) // as a JSON encoder repairs it
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != text {
				add(line)
			}
		}
	}
	return newMatcher(secrets, wholeOnly)
}

// Redact returns v with each sensitive value, and each text and number inside
// one, replaced by its mask wherever it shows.
func Redact(v value.Value, sensitive []value.Value, mask func(value.Value) string) value.Value {
	if len(sensitive) == 0 {
		return v
	}
	return value.Rewrite(v, Masker(sensitive, mask))
}

// Masker returns what Redact does to each text.
func Masker(sensitive []value.Value, mask func(value.Value) string) func(string) string {
	var secrets []sought
	for part := range parts(sensitive) {
		text, masked := value.Text(part), mask(part)
		switch part.(type) {
		case value.String, value.Number:
			// Masking the code 500 in the amount 25000 would hide the amount, and give the code away.
			isCode := len(text) < ShortestCredential && strings.Trim(text, "0123456789") == ""
			secrets = append(secrets, sought{text: text, mask: masked, alone: len(text) < shortestSensitive, apart: isCode})
		}
		// An upload is decoded before it is sent, so that is how a reply repeats it.
		if file, err := base64.StdEncoding.DecodeString(text); err == nil && len(file) >= ShortestCredential && utf8.Valid(file) {
			secrets = append(secrets, sought{text: string(file), mask: masked})
		}
		// A message may show a value cut, or escaped as JSON.
		if quoted := value.Quote(part); quoted != text || strings.Contains(text, `\`) {
			secrets = append(secrets, sought{text: quoted, mask: masked})
		}
	}
	return newMatcher(secrets, prefixInRecord).RedactString
}

// Excerpt is for an error on its way to the log. It returns the first size bytes
// of text, and an ellipsis if there are more. The mask stands for each text,
// number and field name in the sensitive values, however short.
func Excerpt(text string, size int, sensitive []value.Value, mask string) string {
	var secrets []sought
	for part := range parts(sensitive) {
		switch part := part.(type) {
		case value.String, value.Number:
			secrets = append(secrets, sought{text: value.Text(part), mask: mask})
		case value.Object:
			for _, field := range part {
				secrets = append(secrets, sought{text: field.Name, mask: mask})
			}
		}
	}
	// The extra bytes, enough for a prefix in the longest escapes, find a secret that the cut divides.
	searched := []byte(text[:min(len(text), size+4*prefixInError)])
	shown := string(newMatcher(secrets, prefixInError).redact(searched, min(len(text), size)))
	if len(text) > size {
		shown += "…"
	}
	return shown
}

// Spellings returns the values, and each text in them as a request may carry it: in base64, or decoded to short binary data.
func Spellings(sensitive []value.Value) []value.Value {
	all := slices.Clone(sensitive)
	for part := range parts(sensitive) {
		if text, isText := part.(value.String); isText && len(text) >= shortestSensitive {
			all = append(all, value.String(base64.StdEncoding.EncodeToString([]byte(text))))
			file, err := base64.StdEncoding.DecodeString(string(text))
			if shown, short := value.Bytes(file).Shown(); err == nil && short {
				all = append(all, shown)
			}
		}
	}
	return all
}

// parts yields the values and all that they hold, at any depth.
func parts(values []value.Value) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		pending := append([]value.Value(nil), values...)
		for ; len(pending) > 0 && yield(pending[0]); pending = pending[1:] {
			switch v := pending[0].(type) {
			case value.List:
				pending = append(pending, v...)
			case value.Object:
				for _, field := range v {
					pending = append(pending, field.Value)
				}
			}
		}
	}
}
