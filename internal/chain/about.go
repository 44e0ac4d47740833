package chain

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// aboutKeyPrefix begins the index keys that the chain derives from a record's about
// part. They are not among the signed marks, so that an erasure can delete them.
const aboutKeyPrefix = "audit:about:"

// About is one entry of a record's About. A number's Value is its plain digits: 7, and not 7.0.
type About struct{ Name, Value string }

// ParseAbout reads NAME=VALUE.
func ParseAbout(text string) (About, error) {
	name, value, _ := strings.Cut(text, "=")
	if name == "" || value == "" {
		return About{}, errors.New("write NAME=VALUE, as in customer=42")
	}
	return About{name, value}, nil
}

// String is NAME=VALUE, or empty for the zero value.
func (a About) String() string {
	if a == (About{}) {
		return ""
	}
	return a.Name + "=" + a.Value
}

// key has one length, whatever the value, and needs no secret, which an auditor does not have.
func (a About) key() string {
	a.Value = value.PlainText(value.String(a.Value))
	sum := sha256.Sum256([]byte(recorded(a.String())))
	return aboutKeyPrefix + base64.RawURLEncoding.EncodeToString(sum[:16])
}

// Abouts returns the entries of the record's About, as a [Filter] finds them.
func (r Record) Abouts() (entries []About) {
	if len(r.About) == 0 {
		return nil
	}
	parsed, _ := value.ParseReply(r.About, value.DefaultLimits()) // What is no object has no entries.
	object, _ := parsed.(value.Object)
	for _, field := range object {
		entries = append(entries, About{field.Name, value.PlainText(field.Value)})
	}
	return entries
}

// indexed returns all that the index has for a record whose about part is loaded.
func (r Record) indexed() []string {
	marks := slices.Clip(r.Marks)
	for _, entry := range r.Abouts() {
		marks = append(marks, entry.key())
	}
	return marks
}
