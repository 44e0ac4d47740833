package chain

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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
	record    []byte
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

// appendLine adds l as a line of an export, without the line break.
func (l link) appendLine(out []byte) []byte {
	out = append(out, bytes.TrimSuffix(l.record, []byte("}"))...)
	out = fmt.Appendf(out, `,"hash":"%s"`, l.hash)
	if l.signed() {
		out = fmt.Appendf(out, `,"key_id":"%s","signature":"%s"`, l.keyID, l.signature)
	}
	return append(out, '}')
}

// parseLine is the inverse of appendLine. It works from the end of the line,
// where no text of a caller's can stand.
func parseLine(line []byte) (link, error) {
	if err := checkVersion(line); err != nil {
		return link{}, err
	}
	var l link
	rest, closed := bytes.CutSuffix(line, []byte("}"))
	rest, l.signature = cutMember(rest, "signature")
	rest, l.keyID = cutMember(rest, "key_id")
	rest, l.hash = cutMember(rest, "hash")
	if !closed || l.hash == "" || (l.keyID == "") != (l.signature == "") {
		return link{}, errors.New("it does not end with a hash, or a hash, key id and signature, so it is damaged or cut short")
	}
	l.record = append(rest[:len(rest):len(rest)], '}')
	return l, nil
}

// cutMember removes a final ,"name":"value" from text, if its value is not empty.
func cutMember(text []byte, name string) (rest []byte, value string) {
	rest, quoted := bytes.CutSuffix(text, []byte(`"`))
	start := bytes.LastIndexByte(rest, '"') + 1
	before, named := bytes.CutSuffix(rest[:start], []byte(`,"`+name+`":"`))
	if !quoted || !named || start == len(rest) {
		return text, ""
	}
	return before, string(rest[start:])
}
