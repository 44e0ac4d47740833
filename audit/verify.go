package audit

import (
	"context"
	"crypto/ed25519"
	"io"

	"github.com/postern-mcp/postern/internal/chain"
)

// VerifyOptions says what to trust: the public Keys, and Anchors that were kept elsewhere.
type VerifyOptions = chain.VerifyOptions

// Report describes a chain that verified.
type Report = chain.Report

// VerifyError names the first record that does not verify, and says why.
type VerifyError = chain.VerifyError

// ErrEmpty is the answer for an export or a store with no records. It is not a
// success, since a chain that was wiped looks the same.
var ErrEmpty = chain.ErrEmpty

// Verify checks an export, a line at a time. A bad record gives a
// [*VerifyError], and an export with no records [ErrEmpty].
func Verify(export io.Reader, options VerifyOptions) (Report, error) {
	return chain.Verify(export, options)
}

// Verify checks the stored chain as [Verify] checks an export, and also that
// the search columns and the index of marks agree with the signed records.
// Write servers may go on meanwhile. If a prune overtakes it, it starts again.
func (c *Chain) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	return (*chain.Chain)(c).Verify(ctx, options)
}

// Anchor names a record by its Seq and Hash, and so every record before it.
// Kept outside the store, it shows a chain that was cut short or rewritten.
type Anchor = chain.Anchor

// ParseAnchor reads SEQ:HASH.
func ParseAnchor(text string) (Anchor, error) { return chain.ParseAnchor(text) }

// GenerateKey returns a new Ed25519 key pair as PEM: PKCS #8 and PKIX.
func GenerateKey() (privatePEM, publicPEM []byte, err error) { return chain.GenerateKey() }

// ParsePrivateKey reads an Ed25519 key in PKCS #8 PEM.
func ParsePrivateKey(text []byte) (ed25519.PrivateKey, error) { return chain.ParsePrivateKey(text) }

// ParsePublicKey reads an Ed25519 key in PKIX PEM.
func ParsePublicKey(text []byte) (ed25519.PublicKey, error) { return chain.ParsePublicKey(text) }
