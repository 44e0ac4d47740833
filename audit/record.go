package audit

import "github.com/postern-mcp/postern/internal/chain"

// Record is one fact in the chain. Its fields are the members of a line of an
// export, which docs/reference/audit.md describes.
type Record = chain.Record

// Caller is who made a call: an issuer, a subject, an email address and a client.
type Caller = chain.Caller

// Event says what a record is about.
type Event = chain.Event

// The events.
const (
	Intent     = chain.Intent     // a write is about to be sent
	Outcome    = chain.Outcome    // how it ended, or that this is unknown
	Replayed   = chain.Replayed   // a repeated call got the first one's answer
	Refused    = chain.Refused    // a call was turned away
	Approval   = chain.Approval   // an approval was asked for, or decided
	Resolved   = chain.Resolved   // an unknown outcome was settled
	Undo       = chain.Undo       // an operator asked for a write to be undone
	Heartbeat  = chain.Heartbeat  // a write server was running
	SignedOut  = chain.SignedOut  // a person signed out of the pages
	Notified   = chain.Notified   // a notice was delivered, or dropped
	Pause      = chain.Pause      // calls were paused or resumed, or a pause still stands
	Catalog    = chain.Catalog    // a write server began to serve a catalog
	Checkpoint = chain.Checkpoint // the records up to its cut may be pruned
	Erasure    = chain.Erasure    // the parts that it lists may be missing
)

// Part names a member of a record that may be personal or large, such as
// "caller" or "arguments". It is stored beside the signed bytes, and can be erased.
type Part = chain.Part

// Ref names the record that first stored a part, and the part's salted digest.
type Ref = chain.Ref
