package chain

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// Anchor names a record by its number and hash, and so every record before it.
// Kept outside the store, it shows a chain that was cut short or rewritten.
// As text it is SEQ:HASH.
type Anchor struct {
	Seq  int64
	Hash string
}

var (
	anchorText   = regexp.MustCompile(`^([1-9][0-9]{0,17}):([0-9a-f]{64})$`)
	errBadAnchor = errors.New("an anchor is SEQ:HASH, a record's number and its 64 hex digits, as in the write server's log")
)

// ParseAnchor reads SEQ:HASH.
func ParseAnchor(text string) (Anchor, error) {
	parts := anchorText.FindStringSubmatch(strings.ToLower(strings.TrimSpace(textfile.String(text))))
	if parts == nil {
		return Anchor{}, errBadAnchor
	}
	seq, err := strconv.ParseInt(parts[1], 10, 64)
	return Anchor{Seq: seq, Hash: parts[2]}, err
}

func (a Anchor) String() string { return strconv.FormatInt(a.Seq, 10) + ":" + a.Hash }

// MarshalText writes SEQ:HASH.
func (a Anchor) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads SEQ:HASH.
func (a *Anchor) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAnchor(string(text))
	return err
}

func (h head) anchor() Anchor { return Anchor{Seq: h.seq, Hash: h.hash} }
