package chain

import (
	"encoding/json"
	"fmt"
	"time"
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
	Undo      Event = "undo"
	Heartbeat Event = "heartbeat"
	SignedOut Event = "signed_out"
	Notified  Event = "notified"
	Pause     Event = "pause"
	Catalog   Event = "catalog"
)

// The events of the chain's own upkeep.
const (
	// Checkpoint is what [Chain.Prune] appends.
	Checkpoint Event = "checkpoint"
	// Erasure lists parts that may be missing. [Chain.Erase] appends it.
	Erasure Event = "erasure"
)

// OperationMark and an operation's id make the mark of every record that sets its status.
const OperationMark = "op:"

// ApprovalMark and a request's id make the mark of the request, its decisions, and the intent that spent it.
const ApprovalMark = "approval:"

// PausesMark is on each record that lists the pauses in force. No prune removes the newest.
const PausesMark = "pauses"

// PauseMark is on each record that has the parts of the pause with that id.
func PauseMark(id int64) string { return fmt.Sprint("pause:", id) }

// closedStatuses are those of an operation that is over. Any other leaves it open, so that
// neither recovery nor a prune can lose one that is half done.
var closedStatuses = []string{"succeeded", "failed", "not_executed", "undone"}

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
	Time        time.Time `json:"time"`
	Event       Event     `json:"event"`
	OperationID string    `json:"operation_id"`
	// ApprovalID and Step name the approval and the step that the record is about, if any.
	ApprovalID string          `json:"approval_id,omitzero"`
	Step       string          `json:"step,omitzero"`
	Tool       string          `json:"tool"`
	ToolDigest string          `json:"tool_digest"`
	Caller     Caller          `json:"caller"`
	Arguments  json.RawMessage `json:"arguments"`
	// About names whom the call concerns.
	About json.RawMessage `json:"about,omitzero"`
	// Preview is what the gates saw.
	Preview json.RawMessage `json:"preview,omitzero"`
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
	// Count is how many refusals or replays the record stands for, where it sums them.
	Count int `json:"count,omitzero"`
	// KeepSeconds is how long after its time the record may bear on a write, by the
	// catalog that it was made under. No prune removes it sooner.
	KeepSeconds int64 `json:"keep_seconds,omitzero"`
	// Pruned is, in a checkpoint, the last record that may be removed.
	Pruned Anchor `json:"pruned,omitzero"`
	// Erased lists, for each part, the records whose stored part may be missing.
	// It counts in an erasure, and in a checkpoint that repeats one.
	Erased map[Part][]int64 `json:"erased,omitempty"`
	// State, Sealed and Brief are the writer's own, and opaque to the chain.
	// State is signed as it is, so it can never be erased.
	State  json.RawMessage `json:"state,omitzero"`
	Sealed []byte          `json:"sealed,omitzero"`
	Brief  []byte          `json:"brief,omitzero"`
	// Marks are opaque labels by which the writer finds the record again.
	Marks []string `json:"marks,omitempty"`
	// Parts has a ref for each part of a record in format 2. A member that has
	// a ref and is empty was erased, or was not loaded.
	Parts map[Part]Ref `json:"parts,omitempty"`
	// Prev is the hash of the record before. It ends the signed bytes.
	Prev string `json:"prev"`
}
