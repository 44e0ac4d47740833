package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// version is the record format that this build writes, and the newest that it reads.
	version = 1
	// maxRecordBytes bounds an encoded record, and so the memory of every reader.
	maxRecordBytes = 16 << 20
)

// Event says what a record is about.
type Event string

// The events of the write path.
const (
	Intent    Event = "intent"
	Outcome   Event = "outcome"
	Replayed  Event = "replayed"
	Refused   Event = "refused"
	Approval  Event = "approval"
	Resolved  Event = "resolved"
	Heartbeat Event = "heartbeat"
)

// Checkpoint is the event that [Chain.Prune] appends.
const Checkpoint Event = "checkpoint"

// statusUnknown is the one status of an outcome that leaves its operation open.
const statusUnknown = "unknown"

// Caller is who a record is about.
type Caller struct {
	Issuer  string `json:"issuer,omitzero"`
	Subject string `json:"subject,omitzero"`
	Email   string `json:"email,omitzero"`
	Client  string `json:"client,omitzero"`
}

// Record is one fact in the chain. The chain sets Version, Seq, Time and Prev.
// In any text, a byte that is not UTF-8 is stored as U+FFFD.
type Record struct {
	// Version comes first, so that a reader can refuse a format without parsing it.
	Version int `json:"v"`
	// Seq counts from 1, without gaps.
	Seq int64 `json:"seq"`
	// Time is the writing replica's clock, in UTC, to the microsecond.
	Time        time.Time       `json:"time"`
	Event       Event           `json:"event"`
	OperationID string          `json:"operation_id"`
	Tool        string          `json:"tool"`
	ToolDigest  string          `json:"tool_digest"`
	Caller      Caller          `json:"caller"`
	Arguments   json.RawMessage `json:"arguments"`
	// Credential is a credential's name, never its value.
	Credential string `json:"credential"`
	Status     string `json:"status"`
	TraceID    string `json:"trace_id"`
	Reference  string `json:"reference,omitzero"`
	// Code is the error code, if any.
	Code string `json:"code,omitzero"`
	// Reason is an error's message, or an operator's reason.
	Reason string          `json:"reason,omitzero"`
	Result json.RawMessage `json:"result,omitzero"`
	// Count is how many refusals the record stands for, where it sums them.
	Count int `json:"count,omitzero"`
	// Pruned is, in a checkpoint, the last record that may be removed.
	Pruned Anchor `json:"pruned,omitzero"`
	// State is the writer's own, and opaque to the chain.
	State json.RawMessage `json:"state,omitzero"`
	// Marks are opaque labels by which the writer finds the record again.
	Marks []string `json:"marks,omitempty"`
	// Prev is the hash of the record before.
	Prev string `json:"prev"`
}

// encode returns the bytes that are hashed and stored: one line of valid UTF-8
// with no NUL, whatever the record holds.
func (r Record) encode() ([]byte, error) {
	if r.Event == "" {
		return nil, errors.New("the audit record has no event")
	}
	if r.Pruned != (Anchor{}) && !anchorText.MatchString(r.Pruned.String()) {
		return nil, errBadAnchor
	}
	for _, raw := range []*json.RawMessage{&r.Arguments, &r.Result, &r.State} {
		if len(*raw) == 0 {
			*raw = nil
		}
	}
	// A refusal is recorded with whatever the caller sent, so odd text is no error.
	text, err := jsonv2.Marshal(&r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		// The encoder's own message would quote the text, which may be sensitive.
		return nil, errors.New("the audit record's arguments, result or state is not JSON")
	}
	if len(text) > maxRecordBytes {
		return nil, fmt.Errorf("the audit record takes %d bytes, and the limit is %d", len(text), maxRecordBytes)
	}
	return text, nil
}

// decode is the inverse of encode. Its errors, like checkVersion's, are clauses about "it".
func decode(text []byte) (Record, error) {
	if err := checkVersion(text); err != nil {
		return Record{}, err
	}
	var r Record
	if err := jsonv2.Unmarshal(text, &r, jsontext.AllowDuplicateNames(true)); err != nil {
		return Record{}, errors.New("it is not a well-formed record")
	}
	if string(r.Arguments) == "null" {
		r.Arguments = nil
	}
	return r, nil
}

func checkVersion(text []byte) error {
	rest, found := bytes.CutPrefix(text, []byte(`{"v":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	v, err := strconv.ParseUint(string(digits), 10, 31)
	switch {
	case !found || err != nil || v == 0:
		return errors.New(`it does not begin as a record does, with {"v":N, so it is damaged or was reformatted`)
	case v > version:
		return fmt.Errorf("it has format version %d, and this build reads up to %d: use a newer Postern", v, version)
	default:
		return nil
	}
}
