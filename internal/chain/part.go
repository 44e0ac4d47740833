package chain

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// Part names a member of a record that may be personal or large. In format 2 it
// is stored beside the signed bytes, which hold its salted digest. So later
// records can share it, and it can be erased while the chain still verifies.
type Part string

// The parts.
const (
	CallerPart    Part = "caller"
	ArgumentsPart Part = "arguments"
	AboutPart     Part = "about"
	PreviewPart   Part = "preview"
	ResultPart    Part = "result"
	ReasonPart    Part = "reason"
	SealedPart    Part = "sealed"
	BriefPart     Part = "brief"
)

// allParts is in the order of a line of an export.
var allParts = [...]Part{CallerPart, ArgumentsPart, AboutPart, PreviewPart, ResultPart, ReasonPart, SealedPart, BriefPart}

// copiedParts are those of which the store keeps something more to search by.
var copiedParts = []Part{CallerPart, AboutPart}

// Lacks reports whether a part that was loaded is not there, which in a chain that verifies means that it was erased.
func (r *Record) Lacks(name Part) bool {
	_, length := r.member(name)
	return length == 0 && r.Parts[name] != Ref{}
}

// member returns a pointer to the field that holds a part, and the length of
// what is in it. It returns nil for a name that is no part's.
func (r *Record) member(name Part) (field any, length int) {
	switch name {
	case CallerPart:
		return &r.Caller, len(r.Caller.Issuer) + len(r.Caller.Subject) + len(r.Caller.Email) + len(r.Caller.Client)
	case ArgumentsPart:
		return &r.Arguments, len(r.Arguments)
	case AboutPart:
		return &r.About, len(r.About)
	case PreviewPart:
		return &r.Preview, len(r.Preview)
	case ResultPart:
		return &r.Result, len(r.Result)
	case ReasonPart:
		return &r.Reason, len(r.Reason)
	case SealedPart:
		return &r.Sealed, len(r.Sealed)
	case BriefPart:
		return &r.Brief, len(r.Brief)
	default:
		return nil, 0
	}
}

// storedLength is about how many bytes the record adds to the store.
func (r *Record) storedLength() int {
	total := len(r.State)
	for _, name := range allParts {
		if _, length := r.member(name); length > 0 && r.Parts[name] == (Ref{}) {
			total += length
		}
	}
	return total
}

// Ref names a stored part, and stands only under that part's name. As text it is SEQ:DIGEST.
type Ref struct {
	// Seq is the record that first stored the part.
	Seq int64
	// Digest is of the part's salt and value.
	Digest string
}

// MarshalText writes SEQ:DIGEST.
func (r Ref) MarshalText() ([]byte, error) {
	return append(append(strconv.AppendInt(make([]byte, 0, 20+digestLength), r.Seq, 10), ':'), r.Digest...), nil
}

// UnmarshalText reads SEQ:DIGEST.
func (r *Ref) UnmarshalText(text []byte) error {
	number, digest, _ := strings.Cut(string(text), ":")
	seq, err := strconv.ParseInt(number, 10, 64)
	if *r = (Ref{seq, digest}); err != nil || !r.valid() {
		return errors.New("a reference to a part is SEQ:DIGEST")
	}
	return nil
}

func (r Ref) valid() bool { return r.Seq > 0 && len(r.Digest) == digestLength }

// A salt has 128 bits and a digest 192. Both are spelled in base64url.
const (
	saltBytes, saltLength     = 16, 22
	digestBytes, digestLength = 24, 32
)

// partKey is where the store keeps a part.
type partKey struct {
	seq  int64
	name Part
}

// part is a stored part. Its salt goes when it is erased, so that no guess at
// the value can be checked against the digest.
type part struct {
	partKey
	salt string
	// value is JSON.
	value []byte
}

func newPart(key partKey, field any) (part, error) {
	// In an export the value is one level down, and must not be too deep there.
	text, err := json.Marshal([]any{field}, lenient)
	if err != nil {
		// The encoder's own message would quote the text, which may be sensitive.
		return part{}, fmt.Errorf("the audit record's %s part is not JSON", key.name)
	}
	var salt [saltBytes]byte
	_, _ = rand.Read(salt[:]) // It never fails.
	return part{key, base64.RawURLEncoding.EncodeToString(salt[:]), text[1 : len(text)-1]}, nil
}

func (p part) digest() string {
	h := sha256.New()
	h.Write([]byte(p.salt))
	h.Write(p.value)
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:digestBytes])
}

// check compares the part with the record's digest of it. Its error, like fill's, is a clause about "it".
func (p part) check(r *Record) error {
	// With a salt of another length, bytes could move between it and the value.
	if len(p.salt) != saltLength || p.digest() != r.Parts[p.name].Digest {
		return fmt.Errorf("its %s part does not match its digest, so it was changed", p.name)
	}
	return nil
}

// fill sets the part's member of the record.
func (p part) fill(r *Record) error {
	field, _ := r.member(p.name)
	if err := json.Unmarshal(p.value, field, lenient); err != nil {
		return fmt.Errorf("its %s part is not well-formed", p.name)
	}
	r.dropNullArguments()
	return nil
}

// partKeys returns where those of the named parts are that refs has.
func partKeys(refs map[Part]Ref, names []Part) []partKey {
	var keys []partKey
	for _, name := range names {
		if ref, has := refs[name]; has {
			keys = append(keys, partKey{ref.Seq, name})
		}
	}
	return keys
}
