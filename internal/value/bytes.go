package value

import (
	"encoding/hex"
	"strings"
)

const (
	// longestShown is enough for a UUID or a SHA-256 digest.
	longestShown = 32
	hexPrefix    = `\x`
)

// Shown writes binary data that is short enough to be an id as PostgreSQL does: \x00ff.
func (b Bytes) Shown() (_ String, short bool) {
	if len(b) > longestShown {
		return "", false
	}
	return String(hexPrefix + hex.EncodeToString(b)), true
}

// BytesIn reads a text of the form that Shown writes, of any length.
func BytesIn(v Value) (Bytes, bool) {
	text, _ := v.(String)
	digits, ok := strings.CutPrefix(string(text), hexPrefix)
	if !ok {
		return nil, false
	}
	data, err := hex.AppendDecode(Bytes{}, []byte(digits))
	return data, err == nil
}
