// Package operation makes a write take effect at most once.
//
// Redis coordinates and the chain has the last word. An operation's state is
// its newest record in the chain, and the rules that admit a new one run
// inside the transaction that appends its intent. Redis only keeps racing
// calls from reaching that transaction together, and says whose owner is
// alive, so losing it repeats nothing.
package operation

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
)

// Status is where an operation stands.
type Status string

// An operation is Running from its intent until its outcome.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
	// Failed was dispatched, and provably had no effect.
	Failed Status = "failed"
	// NotExecuted was never dispatched, and never will be.
	NotExecuted Status = "not_executed"
	// Unknown may have taken effect.
	Unknown Status = "unknown"
)

// open reports whether the effect may yet happen, or may have happened unseen.
func (s Status) open() bool { return s == Running || s == Unknown }

// hadNoEffect reports whether the operation has freed its key and its fingerprint.
func (s Status) hadNoEffect() bool { return s == Failed || s == NotExecuted }

// stateVersion numbers the format of state, of the marks, and of the digests in them.
const stateVersion = 1

// state is what each record of an operation holds for this package alone.
type state struct {
	Version int `json:"v"`
	// Secret is the id of the secret that the digests were made with.
	Secret string `json:"secret,omitzero"`
	// Fingerprint is F: the digest of who asked for what.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Likeness is the digest of the part that `duplicates` compares, where that is not all.
	Likeness string    `json:"likeness,omitzero"`
	RepeatOf string    `json:"repeat_of,omitzero"`
	Locks    []string  `json:"locks,omitempty"`
	Scope    string    `json:"scope,omitzero"`
	Began    time.Time `json:"began,omitzero"`
	// Deadline is when the effect may no longer be dispatched. A resend moves it.
	Deadline time.Time `json:"deadline,omitzero"`
	Resends  int       `json:"resends,omitzero"`
	// KeepSeconds is the longest of the windows in which its digests count.
	KeepSeconds int64 `json:"keep_seconds,omitzero"`
	// Receipt and Sealed are for settling it.
	Receipt string `json:"receipt,omitzero"`
	Sealed  []byte `json:"sealed,omitempty"`
	// Proof is the digest of the values that it was made under.
	Proof string `json:"proof,omitzero"`
	// Charges is what it takes from each budget's account, unless it has no effect.
	Charges map[string]value.Number `json:"charges,omitempty"`
	// Operator decided the status.
	Operator *audit.Caller `json:"operator,omitzero"`
	// Secrets is on the records that have secretsMark; see liveSecrets.
	Secrets map[string]int64 `json:"secrets,omitempty"`
}

// The marks by which records are found again.
const (
	operationMark = "op:"      // every record that sets the operation's status
	keyMark       = "key:"     // the intent, and each replay that binds a key to it
	callMark      = "call:"    // the intent, by fingerprint and by likeness
	doneMark      = "done:"    // a success, likewise
	repeatMark    = "repeat:"  // the intent, by the operation that it repeats
	lockMark      = "lock:"    // the intent, and the record that closes it
	refusedMark   = "refused:" // a refusal, by its call's key
	budgetMark    = "budget:"  // the intent, and each record that gives its charge back or takes it again
	secretsMark   = "secrets"  // each record that makes a digest count for longer
)

// Operation is one attempt at an effect, as its newest record shows it.
type Operation struct {
	record audit.Record
	state  state
}

// ID is the operation's id.
func (o *Operation) ID() string { return o.record.OperationID }

// Status is where the operation stands.
func (o *Operation) Status() Status { return Status(o.record.Status) }

func newID() string { return "op_" + strings.ToLower(rand.Text()) }

// errUnreadable is a record that this replica must not act on, since a guess could permit a second effect.
var errUnreadable = errors.New("it was written by a newer Postern; upgrade this replica")

func stateOf(record audit.Record) (s state, _ error) {
	if jsonv2.Unmarshal(record.State, &s) != nil || s.Version != stateVersion {
		return s, fmt.Errorf("reading record %d: %w", record.Seq, errUnreadable)
	}
	return s, nil
}

func fromRecord(record audit.Record) (*Operation, error) {
	if status := Status(record.Status); !status.open() && !status.hadNoEffect() && status != Succeeded {
		return nil, fmt.Errorf("reading the status of record %d: %w", record.Seq, errUnreadable)
	}
	s, err := stateOf(record)
	if err != nil {
		return nil, err
	}
	return &Operation{record: record, state: s}, nil
}

func (s state) encode() json.RawMessage {
	// Strings and times in range always encode.
	encoded, _ := json.Marshal(s)
	return encoded
}

// Newest returns the newest record that carries any of the marks, or nil.
func Newest(ctx context.Context, view audit.View, marks ...string) (*audit.Record, error) {
	var found *audit.Record
	for _, mark := range marks {
		for record, err := range view.Marked(ctx, mark) {
			if err != nil {
				return nil, err
			}
			if found == nil || record.Seq > found.Seq {
				found = &record
			}
			break
		}
	}
	return found, nil
}

// load returns the operation as it now stands, or nil if the chain does not know it.
func load(ctx context.Context, view audit.View, id string) (*Operation, error) {
	record, err := Newest(ctx, view, operationMark+id)
	if record == nil {
		return nil, err
	}
	return fromRecord(*record)
}

// loadMarked returns the operation that was last given any of the marks, and the record that gave it.
func loadMarked(ctx context.Context, view audit.View, marks ...string) (*Operation, *audit.Record, error) {
	record, err := Newest(ctx, view, marks...)
	if record == nil {
		return nil, nil, err
	}
	o, err := load(ctx, view, record.OperationID)
	if o == nil && err == nil {
		err = fmt.Errorf("record %d names the operation %s, which the chain does not hold", record.Seq, record.OperationID)
	}
	return o, record, err
}

func marked(prefix string, digests []string) []string {
	marks := make([]string, len(digests))
	for i, digest := range digests {
		marks[i] = prefix + digest
	}
	return marks
}
