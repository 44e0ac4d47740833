package audit

import (
	"crypto/ed25519"
	"errors"
	"fmt"
)

// ErrEmpty is the answer for an export or a store with no records. It is not a
// success, since a chain that was wiped looks the same.
var ErrEmpty = errors.New("there are no audit records to verify: nothing has been written yet, or everything was removed")

// VerifyOptions says what to trust.
type VerifyOptions struct {
	// Keys holds every public key that may have signed a part of the chain.
	Keys []ed25519.PublicKey
}

// Report describes a chain that verified. Whether records were cut from its
// end shows only against a head that was kept elsewhere.
type Report struct {
	Records  int64  `json:"records"`
	HeadSeq  int64  `json:"head_seq"`
	HeadHash string `json:"head_hash"`
}

// VerifyError names the first record that does not verify.
type VerifyError struct {
	// Seq is the number that the record at this place should have.
	Seq    int64  `json:"seq"`
	Reason string `json:"reason"`
}

func (e *VerifyError) Error() string { return fmt.Sprintf("record %d: %s", e.Seq, e.Reason) }

func badRecord(seq int64, format string, a ...any) error {
	return &VerifyError{Seq: seq, Reason: fmt.Sprintf(format, a...)}
}

// verifier checks links in order, in constant memory.
type verifier struct {
	keys map[string]ed25519.PublicKey
	head head
	// signed is the number of the last record with a good signature.
	signed  int64
	records int64
}

func newVerifier(options VerifyOptions) (*verifier, error) {
	if len(options.Keys) == 0 {
		return nil, errors.New("verification needs at least one public key")
	}
	v := &verifier{keys: map[string]ed25519.PublicKey{}, head: head{hash: genesis}}
	for _, key := range options.Keys {
		if len(key) != ed25519.PublicKeySize {
			return nil, errors.New("a verification key is not an Ed25519 public key")
		}
		v.keys[keyID(key)] = key
	}
	return v, nil
}

func (v *verifier) next() int64 { return v.head.seq + 1 }

func (v *verifier) check(l link) (Record, error) {
	seq := v.next()
	record, err := decode(l.record)
	switch {
	case err != nil:
		err = badRecord(seq, "%v", err)
	case hashOf(l.record) != l.hash:
		err = badRecord(seq, "it does not match its hash, so it was changed")
	case record.Seq > seq && seq == 1:
		err = badRecord(seq, "the start of the chain is missing: the first record here is %d", record.Seq)
	case record.Seq > seq:
		err = badRecord(seq, "it is missing or out of order: record %d is in its place", record.Seq)
	case record.Seq < seq:
		err = badRecord(seq, "record %d is repeated in its place", record.Seq)
	case record.Prev != v.head.hash:
		err = badRecord(seq, "it does not link to the record before, so one of the two was replaced")
	case l.signed():
		err = v.checkSignature(l, seq)
	}
	if err != nil {
		return Record{}, err
	}
	v.head = head{seq, l.hash}
	v.records++
	return record, nil
}

func (v *verifier) checkSignature(l link, seq int64) error {
	key, known := v.keys[l.keyID]
	if !known {
		return badRecord(seq, "it is signed by key %.16q, which is not among the keys given", l.keyID)
	}
	if !l.signedBy(key, v.signed+1, seq) {
		return badRecord(seq, "its signature does not hold for records %d to %d", v.signed+1, seq)
	}
	v.signed = seq
	return nil
}

func (v *verifier) finish() (Report, error) {
	switch {
	case v.records == 0:
		return Report{}, ErrEmpty
	case v.signed < v.head.seq:
		return Report{}, badRecord(v.signed+1, "no signature covers it, so the end of the chain was cut off or added to")
	default:
		return Report{Records: v.records, HeadSeq: v.head.seq, HeadHash: v.head.hash}, nil
	}
}
