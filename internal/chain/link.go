package chain

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// genesis is the Prev of the first record.
const genesis = "0000000000000000000000000000000000000000000000000000000000000000"

// head names a record, and through the hashes everything before it.
type head struct {
	seq  int64
	hash string
}

// link is a record's exact bytes with what proves them. Only the last link of
// a batch has a key id and a signature.
type link struct {
	record []byte
	// parts are those that the record stores, in a row to insert, and all that it refers to in one that was read.
	parts     []part
	hash      string
	keyID     string
	signature string
}

func hashOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// statement is what a batch's signature is over. Its opening words keep the
// signature from meaning anything elsewhere. It names the batch's first record
// so that a replica vouches for its own records alone, and not for unsigned
// ones that someone put in the store before them.
func statement(keyID string, first int64, last head) []byte {
	return fmt.Appendf(nil, "postern audit batch v1 %s %d %d %s", keyID, first, last.seq, last.hash)
}

// sign makes l, whose number is last, the end of the batch that began at first.
func (l *link) sign(key ed25519.PrivateKey, first, last int64) {
	l.keyID = keyID(key.Public().(ed25519.PublicKey))
	l.signature = hex.EncodeToString(ed25519.Sign(key, statement(l.keyID, first, head{last, l.hash})))
}

func (l link) signed() bool { return l.keyID != "" || l.signature != "" }

func (l link) signedBy(key ed25519.PublicKey, first, last int64) bool {
	signature, err := hex.DecodeString(l.signature)
	// A signature has one spelling, so that no change to an export goes unseen.
	return err == nil && hex.EncodeToString(signature) == l.signature &&
		ed25519.Verify(key, statement(l.keyID, first, head{last, l.hash}), signature)
}
