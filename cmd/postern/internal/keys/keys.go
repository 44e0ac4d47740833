// Package keys makes the secrets that a deployment needs.
package keys

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/newfiles"
)

// The files that Generate writes.
const (
	AuditPrivate = "audit.pem"
	AuditPublic  = "audit.pub"
	Secret       = "secret"
	ProofKey     = "proof_key"
	LoginSecret  = "login_secret"

	ReadAccounts  = "read_accounts"
	WriteAccounts = "write_accounts"
)

// Generate writes a new set of keys into dir: all of them or none. It never
// replaces a file, since a new secret would make old retries look new.
func Generate(dir string) error {
	private, public, err := audit.GenerateKey()
	if err != nil {
		return err
	}
	return newfiles.Write(dir, 0o700,
		newfiles.File{Name: AuditPrivate, Mode: 0o600, Content: private},
		newfiles.File{Name: AuditPublic, Mode: 0o644, Content: public},
		newSecret(Secret), newSecret(ProofKey), newSecret(LoginSecret), newSecret(ReadAccounts), newSecret(WriteAccounts),
	)
}

func newSecret(name string) newfiles.File {
	random := make([]byte, 32)
	rand.Read(random)
	return newfiles.File{Name: name, Mode: 0o600, Content: append(hex.AppendEncode(nil, random), '\n')}
}
