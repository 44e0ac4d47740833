// Package operation makes a write take effect at most once.
//
// An operation's state is its newest record in the chain. The rules that admit
// a new operation run inside the transaction that appends its intent. Redis
// only keeps racing calls from reaching that transaction together, and says
// whose owner is alive, so losing it repeats nothing.
//
//	command.go    a call, in the one form in which it is run and stored
//	identity.go   what makes two calls the same
//	decide.go     what a call gets, given the calls before it
//	event.go      how an operation's status may change
//	task.go       a write with several effects, and which of them comes next
//	format1.go    what the first format of the chain still decides
package operation

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/chain"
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
	// PartlyDone is a task that has stopped with some of its effects standing.
	PartlyDone Status = "partly_done"
	// Undone had effects, which have all been taken back.
	Undone Status = "undone"

	// unrecorded is the status of an operation that has a claim and no intent.
	unrecorded Status = ""
)

// open reports whether an effect may yet happen, or may have happened unseen.
func (s Status) open() bool { return s == Running || s == Unknown || s == PartlyDone }

// StatusIn returns the status in which a record leaves its operation.
func StatusIn(record chain.Record) Status {
	if strings.HasPrefix(record.Status, stepEnded) {
		return Running
	}
	return Status(record.Status)
}

// hadNoEffect reports whether the operation has freed its key and its fingerprints.
func (s Status) hadNoEffect() bool { return s == Failed || s == NotExecuted }

// stateVersion numbers the format of state, of the marks, and of the digests in them.
const stateVersion = 2

// state is what each record of an operation holds for this package. It does not
// name the caller, and it is small, so it stays in the signed bytes.
type state struct {
	Version  int `json:"v"`
	identity `json:",inline"`
	// Keyed is set if the call had an idempotency key.
	Keyed    bool     `json:"keyed,omitzero"`
	RepeatOf string   `json:"repeat_of,omitzero"`
	Locks    []string `json:"locks,omitempty"`
	Scope    string   `json:"scope,omitzero"`
	// WindowMillis is the tool's duplicates.window at the time, which a later edit does not shorten.
	WindowMillis int64     `json:"window_ms,omitzero"`
	Began        time.Time `json:"began,omitzero"`
	// Deadline is when the effect may no longer be dispatched. A resend moves it.
	Deadline time.Time `json:"deadline,omitzero"`
	// ApprovedUntil is when the request expires whose approval ran it. Its caller was
	// not there, so until then the same call is a retry, with its key or without.
	ApprovedUntil time.Time `json:"approved_until,omitzero"`
	// KeepSeconds is the longest of the windows in which its digests count.
	KeepSeconds int64 `json:"keep_seconds,omitzero"`

	// Task is set on a write with several effects, or with an undo. Deadline and the next three are then its current attempt's.
	Task *task `json:"task,omitzero"`
	// Receipt names the table that can settle it.
	Receipt string `json:"receipt,omitzero"`
	// Behaviour is the Plan's, if the effect may be sent again.
	Behaviour string `json:"behaviour,omitzero"`
	Resends   int    `json:"resends,omitzero"`
	// Operator decided the status.
	Operator *chain.Caller `json:"operator,omitzero"`

	// News is the notice that this record owes. Told is the mark under which an unknown outcome is announced.
	News NoticeKind `json:"news,omitzero"`
	Told string     `json:"told,omitzero"`

	// Charges is what it takes from each budget's account, unless it has no effect.
	Charges map[string]Spend `json:"charges,omitempty"`
	// Format1 is set on an operation that began in format 1.
	Format1 *format1Operation `json:"format_1,omitzero"`

	forwarded `json:",inline"`
}

// forwarded is what a record carries forward for the next one under the same
// mark, so that the newest alone answers a look-up. It is about no one operation.
type forwarded struct {
	siblings `json:",inline"`
	secrets  `json:",inline"`
	// Totals is on the records that have totalMark.
	Totals map[string]Total `json:"totals,omitempty"`
}

// The marks by which records are found again.
const (
	operationMark = chain.OperationMark // every record that sets the operation's status
	keyMark       = "key:"              // the intent, and each replay that binds a key to it
	callMark      = "call:"             // the intent, by each fingerprint
	doneMark      = "done:"             // a success, likewise, and by each fingerprint with its facts
	repeatMark    = "repeat:"           // the intent, by the operation that it repeats
	lockMark      = "lock:"             // the intent, and the record that closes it
	refusedMark   = "refused:"          // a refusal, by its call's key
	failureMark   = "failure:"          // the record of a task's effect that failed
	waitsMark     = "waits:"            // a request for approval, by the key of each call that was told to wait on it
	obstacleMark  = "held:"             // a refusal of an approved write, by its request
	secretsMark   = "secrets"           // each record that makes a digest count for longer
)

// Operation is one attempt at an effect, as its newest record shows it.
type Operation struct {
	record chain.Record
	state  state
	// These are set if it was found by a key, and a replay last bound that key.
	replayedAs identity
	replayedAt time.Time
}

// ID is the operation's id.
func (o *Operation) ID() string { return o.record.OperationID }

// Status is where the operation stands.
func (o *Operation) Status() Status {
	if o == nil {
		return unrecorded
	}
	return StatusIn(o.record)
}

func (o *Operation) window() time.Duration {
	return time.Duration(o.state.WindowMillis) * time.Millisecond
}

func newID() string { return "op_" + strings.ToLower(rand.Text()) }

// UnreadableError is a record that this replica must not act on, since a guess could permit a second effect.
type UnreadableError struct{ Seq int64 }

func (e UnreadableError) Error() string {
	return fmt.Sprintf("audit record %d is damaged, or was written by a newer Postern: run `postern audit verify`, or upgrade this replica", e.Seq)
}

func stateOf(record chain.Record) (s state, err error) {
	if record.Version == 1 {
		s, err = format1State(record)
	} else {
		err = json.Unmarshal(record.State, &s)
	}
	if err != nil || s.Version != stateVersion {
		return s, UnreadableError{record.Seq}
	}
	return s, nil
}

func fromRecord(record chain.Record) (*Operation, error) {
	s, err := stateOf(record)
	if err != nil {
		return nil, err
	}
	known := []Status{Running, Unknown, Succeeded, Failed, NotExecuted}
	if s.Task != nil {
		known = append(known, PartlyDone, Undone)
	}
	if !slices.Contains(known, StatusIn(record)) || (s.Task != nil && (s.Task.At < 0 || s.Task.At >= len(s.Task.Steps))) {
		return nil, UnreadableError{record.Seq}
	}
	if s.Format1 != nil && record.Version == 1 {
		record.Sealed, record.State = s.Format1.sealed, nil
	}
	return &Operation{record: record, state: s}, nil
}

func (s state) encode() []byte {
	// Strings and times in range always encode.
	encoded, _ := json.Marshal(&s, json.Deterministic(true))
	return encoded
}

// load returns the operation as it now stands, or nil if the chain does not know it.
func load(ctx context.Context, view chain.View, id string) (*Operation, error) {
	record, err := chain.Newest(ctx, view, operationMark+id)
	if record == nil {
		return nil, err
	}
	return fromRecord(*record)
}

// Marked puts a prefix before each digest.
func Marked(prefix string, digests []string) []string {
	marks := make([]string, len(digests))
	for i, digest := range digests {
		marks[i] = prefix + digest
	}
	return marks
}
