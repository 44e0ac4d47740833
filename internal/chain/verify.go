package chain

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
)

// ErrEmpty is the answer for an export or a store with no records. It is not a
// success, since a chain that was wiped looks the same.
var ErrEmpty = errors.New("there are no audit records to verify: nothing has been written yet, or everything was removed")

// VerifyOptions says what to trust.
type VerifyOptions struct {
	// Keys holds every public key that may have signed a part of the chain.
	Keys []ed25519.PublicKey
	// Anchors are heads that were kept elsewhere. The chain must hold each one
	// that was not pruned.
	Anchors []Anchor
}

// Report describes a chain that verified.
type Report struct {
	Records  int64  `json:"records"`
	HeadSeq  int64  `json:"head_seq"`
	HeadHash string `json:"head_hash"`
	// PrunedSeq is the last record that pruning has removed. An anchor at or
	// before it says nothing about truncation.
	PrunedSeq int64 `json:"pruned_seq,omitzero"`
	// AnchoredSeq is the newest anchor among the records. Whether records after
	// it were cut off is not known.
	AnchoredSeq int64 `json:"anchored_seq,omitzero"`
}

// VerifyError names the first record that does not verify.
type VerifyError struct {
	// Seq is the number that the record at this place should have.
	Seq    int64  `json:"seq"`
	Reason string `json:"reason"`
	// UnknownKey is set if the record names a key that was not given, as it
	// does after a rotation. Nothing from its batch on was checked.
	UnknownKey bool `json:"unknown_key,omitzero"`
}

func (e *VerifyError) Error() string { return fmt.Sprintf("record %d: %s", e.Seq, e.Reason) }

// verifier checks links in order. Its memory grows only by a bit for each missing or erased part.
type verifier struct {
	keys map[string]ed25519.PublicKey
	// anchors are those still ahead, in order.
	anchors []Anchor
	start   opening
	head    head
	// signed is the number of the last record with a good signature.
	signed, anchored, records int64
	// An erasure comes after the parts that it lists, and records that share
	// them may come on either side. So the two are compared at the end.
	missing, erased partSet
}

func newVerifier(options VerifyOptions) (*verifier, error) {
	if len(options.Keys) == 0 {
		return nil, errors.New("verification needs at least one public key")
	}
	v := &verifier{keys: map[string]ed25519.PublicKey{}, head: head{hash: genesis}, missing: partSet{}, erased: partSet{}}
	for _, key := range options.Keys {
		if len(key) != ed25519.PublicKeySize {
			return nil, errors.New("a verification key is not an Ed25519 public key")
		}
		v.keys[keyID(key)] = key
	}
	for _, anchor := range options.Anchors {
		if !anchorText.MatchString(anchor.String()) {
			return nil, errBadAnchor
		}
	}
	v.anchors = slices.SortedFunc(slices.Values(options.Anchors), func(a, b Anchor) int { return cmp.Compare(a.Seq, b.Seq) })
	return v, nil
}

func (v *verifier) next() int64 { return v.head.seq + 1 }

// bad returns the error for a record, unless an earlier one is already known to be bad.
func (v *verifier) bad(seq int64, format string, a ...any) error {
	return cmp.Or[error](v.start.unproven, &VerifyError{Seq: seq, Reason: fmt.Sprintf(format, a...)})
}

// damaged returns the error for the next record, whose text cannot be trusted.
func (v *verifier) damaged(text []byte, reason string) error {
	if v.records == 0 {
		return v.bad(claimedSeq(text), "%s", reason)
	}
	return v.bad(v.next(), "%s", reason)
}

func (v *verifier) check(l link) (Record, error) {
	record, err := decode(l.record)
	if err != nil {
		return Record{}, v.damaged(l.record, err.Error())
	}
	if hashOf(l.record) != l.hash {
		return Record{}, v.damaged(l.record, "it does not match its hash, so it was changed")
	}
	if v.records == 0 && record.Seq > 1 {
		if err := v.startAfter(head{record.Seq - 1, record.Prev}); err != nil {
			return Record{}, err
		}
	}
	if err := v.checkPlace(record); err != nil {
		return Record{}, err
	}
	if err := v.checkParts(&record, l.parts); err != nil {
		return Record{}, v.bad(record.Seq, "%v", err)
	}
	v.head = head{record.Seq, l.hash}
	v.records++
	v.start.see(record)
	if err := v.checkSignature(l); err != nil {
		return Record{}, err
	}
	return record, v.checkAnchors()
}

func (v *verifier) checkPlace(record Record) error {
	switch seq := v.next(); {
	case record.Seq > seq:
		return v.bad(seq, "it is missing or out of order: record %d is in its place", record.Seq)
	case record.Seq > 0 && record.Seq <= v.start.after.seq:
		return v.bad(record.Seq, "it is out of order: it comes after record %d", v.head.seq)
	case record.Seq < seq:
		return v.bad(seq, "record %d is repeated in its place", record.Seq)
	case record.Prev != v.head.hash:
		return v.bad(seq, "it does not link to the record before, so one of the two was replaced")
	default:
		return nil
	}
}

// checkParts also fills in the parts that the store's search columns and its index repeat.
func (v *verifier) checkParts(record *Record, parts []part) error {
	for _, p := range parts {
		if err := p.check(record); err != nil {
			return err
		}
		if slices.Contains(copiedParts, p.name) {
			if err := p.fill(record); err != nil {
				return err
			}
		}
	}
	for name, ref := range record.Parts {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			v.missing.add(partKey{ref.Seq, name})
		}
	}
	for key := range record.erased() {
		v.erased.add(key)
	}
	return nil
}

// checkMissing names the first part that is missing and was not erased.
func (v *verifier) checkMissing() error {
	var first partKey
	for key := range v.missing.without(v.erased) {
		if first.seq == 0 || key.compare(first) < 0 {
			first = key
		}
	}
	if first.seq == 0 {
		return nil
	}
	return v.bad(first.seq, "its %s part is missing, from it or from a record that shares the part, and no erasure lists it", first.name)
}

func (v *verifier) checkSignature(l link) error {
	if !l.signed() {
		return nil
	}
	first, last := v.signed+1, v.head.seq
	key, known := v.keys[l.keyID]
	if !known {
		reason := fmt.Sprintf("it is signed by key %.16q, which is not among the keys given", l.keyID)
		return cmp.Or[error](v.start.unproven, &VerifyError{Seq: last, Reason: reason, UnknownKey: true})
	}
	if !l.signedBy(key, first, last) {
		err := v.bad(last, "its signature does not hold for records %d to %d", first, last)
		if first == 1 || v.signed > v.start.after.seq {
			return err
		}
		v.start.unproven = err
	}
	v.signed = last
	return nil
}

// checkAnchors passes the anchors up to the head, and compares those that name it.
func (v *verifier) checkAnchors() error {
	for ; len(v.anchors) > 0 && v.anchors[0].Seq <= v.head.seq; v.anchors = v.anchors[1:] {
		anchor := v.anchors[0]
		if anchor.Seq == v.head.seq && anchor.Hash != v.head.hash {
			return v.bad(anchor.Seq, "its hash is not the anchor's, so the chain was rewritten here or earlier, or the anchor is of another chain")
		}
		if anchor.Seq > v.start.after.seq {
			v.anchored = anchor.Seq
		}
	}
	return nil
}

func (v *verifier) finish() (Report, error) {
	if v.records == 0 {
		return Report{}, ErrEmpty
	}
	if err := v.start.check(); err != nil {
		return Report{}, err
	}
	switch {
	case v.signed < v.head.seq:
		return Report{}, v.bad(v.signed+1, "no signature covers it, so the end of the chain was cut off or added to")
	case len(v.anchors) > 0:
		return Report{}, v.bad(v.next(), "it is missing, though an anchor names record %d, so the end of the chain was cut off", v.anchors[0].Seq)
	}
	if err := v.checkMissing(); err != nil {
		return Report{}, err
	}
	return Report{Records: v.records, HeadSeq: v.head.seq, HeadHash: v.head.hash, PrunedSeq: v.start.after.seq, AnchoredSeq: v.anchored}, nil
}
