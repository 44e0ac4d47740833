package value

import "unicode/utf8"

const ellipsis = "…"

// Shorten returns text if it has at most size bytes, and else its start and
// an ellipsis within that size. It never splits a character.
func Shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	end := size - len(ellipsis)
	if end < 0 {
		return ""
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// longestQuote bounds each value in a message, so no argument or reply can flood it.
const longestQuote = 500

// Quote is v as a message shows it. secret.Redact knows a secret in this form too.
func Quote(v Value) string { return Shorten(Text(v), longestQuote) }
