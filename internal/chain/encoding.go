package chain

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// version is the record format that this build writes, and the newest that it reads.
	version = 2
	// maxRecordBytes bounds a record with the parts that it stores, and so the memory of every reader.
	maxRecordBytes = 16 << 20
)

// lenient takes odd text, since a refusal is recorded with whatever the caller sent.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// encode returns the bytes that are hashed and the parts that are new. Each is
// one line of valid UTF-8 with no NUL, whatever the record holds. It gives the
// record a map of its own, with a ref for each part.
func (r *Record) encode() ([]byte, []part, error) {
	if r.Event == "" {
		return nil, nil, errors.New("the audit record has no event")
	}
	if r.Pruned != (Anchor{}) && !anchorText.MatchString(r.Pruned.String()) {
		return nil, nil, errBadAnchor
	}
	parts, err := r.splitParts()
	if err != nil {
		return nil, nil, err
	}
	// The outer fields hide the two parts that a Record writes even when they are empty.
	signed := struct {
		Record
		Caller    struct{} `json:"caller,omitzero"`
		Arguments struct{} `json:"arguments,omitzero"`
	}{Record: *r}
	signed.About, signed.Preview, signed.Result, signed.Reason, signed.Sealed, signed.Brief = nil, nil, nil, "", nil, nil
	if len(signed.State) == 0 {
		signed.State = nil
	}
	text, err := json.Marshal(&signed, lenient)
	if err != nil {
		return nil, nil, errors.New("the audit record's state is not JSON")
	}
	size := len(text)
	for _, p := range parts {
		size += len(p.value)
	}
	if size > maxRecordBytes {
		return nil, nil, fmt.Errorf("the audit record takes %d bytes, and the limit is %d", size, maxRecordBytes)
	}
	return text, parts, nil
}

// splitParts makes a part of each member that is set and has no ref.
func (r *Record) splitParts() ([]part, error) {
	refs := make(map[Part]Ref, len(allParts))
	for name, ref := range r.Parts {
		if field, _ := r.member(name); field == nil || !ref.valid() || ref.Seq >= r.Seq {
			return nil, fmt.Errorf("the audit record's ref for %q names no part of an earlier record", name)
		}
		refs[name] = ref
	}
	var parts []part
	for _, name := range allParts {
		if field, length := r.member(name); length > 0 && refs[name] == (Ref{}) {
			p, err := newPart(partKey{r.Seq, name}, field)
			if err != nil {
				return nil, err
			}
			parts, refs[name] = append(parts, p), Ref{r.Seq, p.digest()}
		}
	}
	if r.Parts = nil; len(refs) > 0 {
		r.Parts = refs
	}
	return parts, nil
}

var errMalformed = errors.New("it is not a well-formed record")

// decode reads signed bytes of either format. Its errors, like formatOf's, are clauses about "it".
func decode(text []byte) (Record, error) {
	if _, err := formatOf(text); err != nil {
		return Record{}, err
	}
	var r Record
	if err := json.Unmarshal(text, &r, jsontext.AllowDuplicateNames(true)); err != nil {
		return Record{}, errMalformed
	}
	r.dropNullArguments()
	return r, nil
}

func (r *Record) dropNullArguments() {
	if string(r.Arguments) == "null" {
		r.Arguments = nil
	}
}

// refsOf reads only a record's refs. One that cannot be read has none, and decode says why.
func refsOf(text []byte) map[Part]Ref {
	var r struct {
		Parts map[Part]Ref `json:"parts"`
	}
	if format, _ := formatOf(text); format < 2 || json.Unmarshal(text, &r, lenient) != nil {
		return nil
	}
	return r.Parts
}

// formatOf needs only the start of a record.
func formatOf(text []byte) (int, error) {
	rest, found := bytes.CutPrefix(text, []byte(`{"v":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	v, err := strconv.ParseUint(string(digits), 10, 31)
	switch {
	case !found || err != nil || v == 0:
		return 0, errors.New(`it does not begin as a record does, with {"v":N, so it is damaged or was reformatted`)
	case v > version:
		return 0, fmt.Errorf("it has format version %d, and this build reads up to %d: use a newer Postern", v, version)
	default:
		return int(v), nil
	}
}

func unreadable(seq int64, cause error) error {
	return fmt.Errorf("audit record %d cannot be read: %w", seq, cause)
}
