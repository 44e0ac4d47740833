// Package approval is the queue of writes that wait for a person.
//
// A request and its decision are records in the audit chain and nowhere else,
// so every replica sees one queue, and the chain's lock gives each request one
// decision and each approval one intent.
package approval

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Status is where a request stands.
type Status string

// The statuses that the chain holds.
const (
	Pending Status = "pending"
	// PartlyApproved is the record of an approval that is not the last. Its request is still Pending.
	PartlyApproved Status = "partly_approved"
	// Approved has all its approvals, and its write has not been started.
	Approved  Status = "approved"
	Denied    Status = "denied"
	Withdrawn Status = "withdrawn"
	// NotRun was approved, and then its write was refused.
	NotRun Status = "not_run"
)

// The statuses that follow from those.
const (
	// Started was approved, and has an operation.
	Started Status = "started"
	Expired Status = "expired"
	// Outdated is for a preview or a tool that has since changed. It is recorded once the requester is told, so that no rollback revives it.
	Outdated Status = "outdated"
)

// open reports whether the write may yet be started.
func (s Status) open() bool { return s == Pending || s == PartlyApproved || s == Approved }

// The marks by which records are found again.
const (
	requestMark = chain.ApprovalMark // a request, its decisions, and the intent that spent it
	callMark    = "ask:"             // the same records, by the digest of the call
	deniedMark  = "denied:"          // a denial under `duplicates: false`, by the digest of the call without it
	askerMark   = "asker:"           // a request and its decision, by requester
	queueMark   = "approvals"        // every request and decision
)

const stateVersion = 2

// state is what a request's record and its decision's hold.
type state struct {
	Version int    `json:"v"`
	ID      string `json:"approval_id"`
	// Call and Preview are digests of what the approver is shown.
	Call    string    `json:"call"`
	Preview string    `json:"preview"`
	Expires time.Time `json:"expires"`
	// Behaviour is the tool's. A request of format 1 has none, and goes by the tool's whole digest.
	Behaviour string `json:"behaviour,omitzero"`
	// Shown is what the summary showed of the requester.
	Shown operation.Facts `json:"shown,omitempty"`
	// Keyless is Call without the key, where a key may be a part of it.
	Keyless string `json:"keyless,omitzero"`
	// Count is how many people must approve. Format 1 has none, and needs one.
	Count int `json:"count,omitzero"`
	// RunsItself is set if the last approval runs the write. Otherwise the repeated call does.
	RunsItself bool            `json:"runs_itself,omitzero"`
	Asker      operation.Asker `json:"asker,omitzero"`
	// Confirmed is the mark that spends the user's yes which the call came with.
	Confirmed string `json:"confirmed,omitzero"`
	// Format1Sealed is the content, which is now a part.
	Format1Sealed []byte `json:"sealed,omitempty"`
	// Waiting is all of the requester's pending requests for this customer, and when each expires.
	Waiting map[string]time.Time `json:"waiting,omitempty"`

	Approver  chain.Caller `json:"approver,omitzero"`
	Signature string       `json:"signature,omitzero"`
}

// Queue holds the requests of one catalog.
type Queue struct {
	Chain   operation.Chain
	Secrets keyring.Ring
	Tools   map[string]*catalog.Tool
	// MaxWaiting bounds one caller's pending requests for one customer.
	MaxWaiting int
	// LeavesOut reports whether a tool is for the servers of another service.
	LeavesOut func(tool string) bool
	// Link gives the URL of a request's page.
	Link func(id string) string
	// Start is told of each request whose write should now run. It must not block.
	Start func(id string)
	// Now is the replica's clock.
	Now func() time.Time

	// lastLook is what pending last found. Nothing changes it once it is stored.
	lastLook atomic.Pointer[look]
}

// entry is a request's record or a decision's.
type entry struct {
	record chain.Record
	state  state
}

func (e *entry) status() Status { return Status(e.record.Status) }

// isFor reports whether the tool still does what was asked for.
func (e *entry) isFor(t *catalog.Tool) bool {
	if e.state.Behaviour == "" {
		return t != nil && t.Digest == e.record.ToolDigest
	}
	return t != nil && t.Plan.Behaviour == e.state.Behaviour
}

func readEntry(record chain.Record) (*entry, error) {
	e := &entry{record: record}
	if json.Unmarshal(record.State, &e.state) != nil || e.state.Version < 1 || e.state.Version > stateVersion {
		return nil, operation.UnreadableError{Seq: record.Seq}
	}
	return e, nil
}

// ApproverOf returns who made the decision that a record holds, or nil if it holds none.
func ApproverOf(record chain.Record) *chain.Caller {
	if e, _ := readEntry(record); e != nil && e.state.Approver != (chain.Caller{}) {
		return &e.state.Approver
	}
	return nil
}

// newestEntry is nil if no record has any of the marks, or if the newest is the intent that spent an approval.
func newestEntry(ctx context.Context, view chain.View, marks ...string) (*entry, error) {
	record, err := chain.Newest(ctx, view, marks...)
	if record == nil || record.Event != chain.Approval {
		return nil, err
	}
	return readEntry(*record)
}

// askerMarks has a mark under each secret for a requester and their customer, who has a name under each or none.
// For no customer there is also the mark of format 1, which named the requester. It is only read.
func (q *Queue) askerMarks(who chain.Caller, customer []string) (marks []string) {
	principal := who.Issuer + " " + who.Subject
	if len(customer) == 0 || customer[0] == "" {
		return operation.Marked(askerMark, append(q.Secrets.Digests("asker", principal), principal))
	}
	for i, name := range customer {
		marks = append(marks, askerMark+q.Secrets[i:].Digest("asker", principal, name))
	}
	return marks
}

// askerMarksOf returns those that a request was made under.
func (q *Queue) askerMarksOf(request chain.Record) []string {
	if request.Version == 1 {
		return q.askerMarks(request.Caller, nil)
	}
	return slices.DeleteFunc(slices.Clone(request.Marks), func(mark string) bool { return !strings.HasPrefix(mark, askerMark) })
}

// write fills in a record with the state, and with what its requester has waiting besides.
func (s state) write(record *chain.Record, status Status, askerMarks []string, waiting map[string]time.Time) (err error) {
	s.Version, s.Waiting = stateVersion, waiting
	record.Event, record.Status, record.ApprovalID = chain.Approval, string(status), s.ID
	record.KeepSeconds = chain.Seconds(s.Expires.Sub(record.Time))
	record.Marks = append([]string{requestMark + s.ID, callMark + s.Call, queueMark}, askerMarks...)
	record.Marks = slices.DeleteFunc(record.Marks, func(mark string) bool { return strings.Contains(mark, " ") }) // That is the one of format 1.
	if !status.open() && s.Confirmed != "" {
		record.Marks = append(record.Marks, s.Confirmed)
	}
	if status == Denied && s.Keyless != "" {
		record.Marks = append(record.Marks, deniedMark+s.Keyless)
	}
	record.State, err = json.Marshal(s, json.Deterministic(true))
	return err
}

// waitingOf returns a requester's pending requests. The newest of their records lists them all.
func waitingOf(ctx context.Context, view chain.View, askerMarks []string, now time.Time) (map[string]time.Time, error) {
	waiting := map[string]time.Time{}
	newest, err := newestEntry(ctx, view, askerMarks...)
	if newest != nil {
		for id, expires := range newest.state.Waiting {
			if now.Before(expires) {
				waiting[id] = expires
			}
		}
	}
	return waiting, err
}

// signatures bind a decision to all that the approver saw, under each secret.
// Being able to insert a row into the chain is thus not enough to approve.
func (q *Queue) signatures(s state, status Status) []string {
	return q.Secrets.Digests("approval", s.ID, s.Call, s.Preview, s.expiry(), string(status), s.Approver.Issuer, s.Approver.Subject)
}

func (q *Queue) isSigned(e *entry) bool {
	return slices.Contains(q.signatures(e.state, e.status()), e.state.Signature)
}

func (s state) expiry() string { return strconv.FormatInt(s.Expires.UnixMicro(), 10) }

// approves reports whether the entry is a signed approval of the call, which
// nothing has spent or ended. Where it stands in the chain proves neither, since a
// true approval can be copied to the chain's end, under any call's mark.
func (q *Queue) approves(ctx context.Context, view chain.View, e *entry, callMarks []string) (bool, error) {
	if !slices.Contains(callMarks, callMark+e.state.Call) || e.status() != Approved || !q.isSigned(e) {
		return false, nil
	}
	for record, err := range view.Marked(ctx, requestMark+e.state.ID) {
		if err != nil || record.Event == chain.Intent || !Status(record.Status).open() {
			return false, err
		}
	}
	return true, nil
}
