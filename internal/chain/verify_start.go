package chain

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

// opening is where the records begin. Past record 1 it is taken on trust until
// the end, since the checkpoint that accounts for it comes later in the chain.
type opening struct {
	// after is what the first record links to. It is zero for a whole chain.
	after head
	// allowed is the furthest cut that a checkpoint names.
	allowed Anchor
	// unproven is set if the first batch's signature failed. Only the end tells
	// whether the batch was changed, or has lost its first records.
	unproven error
}

func (v *verifier) startAfter(h head) error {
	v.start.after, v.head, v.signed = h, h, h.seq
	return v.checkAnchors()
}

func (o *opening) see(record Record) {
	if cut := record.cut(); cut.Seq > o.allowed.Seq {
		o.allowed = cut
	}
}

// check accepts a start short of the checkpoint's, which is a prune that has not finished.
func (o *opening) check() error {
	switch {
	case o.after.seq > o.allowed.Seq:
		return &VerifyError{Seq: o.allowed.Seq + 1, Reason: fmt.Sprintf(
			"the start of the chain is missing: the first record here is %d, and no checkpoint accounts for that", o.after.seq+1)}
	case o.after.seq == o.allowed.Seq && o.after.hash != o.allowed.Hash:
		return &VerifyError{Seq: o.after.seq + 1, Reason: "it does not link to the last record that the checkpoint says was pruned"}
	default:
		return o.unproven
	}
}

var seqMember = regexp.MustCompile(`"seq": ?([1-9][0-9]{0,17}),`)

// claimedSeq is the best guess at the number of a damaged first record.
func claimedSeq(text []byte) int64 {
	const within = 64
	found := seqMember.FindSubmatch(text[:min(len(text), within)])
	if found == nil || bytes.Contains(text, []byte(`"prev":"`+genesis)) {
		return 1
	}
	seq, _ := strconv.ParseInt(string(found[1]), 10, 64) // Eighteen digits always fit.
	return seq
}
