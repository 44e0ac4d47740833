package tool

import "time"

// Token is an access token. It prints, logs and marshals as a placeholder, so
// that only a call of Reveal can give it away. The zero Token is no token.
type Token struct {
	// text is a pointer because fmt calls no method of a Token that lies in an
	// unexported field.
	text    *string
	expires time.Time
}

// NewToken wraps a token's text. expires is zero if it is not known.
func NewToken(text string, expires time.Time) Token { return Token{&text, expires} }

// Reveal returns the token's text, which is empty if there is no token.
func (t Token) Reveal() string {
	if t.text == nil {
		return ""
	}
	return *t.text
}

// Expires returns when the token ends, or the zero time if that is not known.
func (t Token) Expires() time.Time { return t.expires }

// String returns the placeholder.
func (Token) String() string { return "[redacted]" }

// GoString returns the placeholder.
func (t Token) GoString() string { return t.String() }

// MarshalText returns the placeholder, for JSON and for logs.
func (t Token) MarshalText() ([]byte, error) { return []byte(t.String()), nil }
