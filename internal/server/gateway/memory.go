package gateway

import (
	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// Memory is what a server has learnt while it ran, and must not forget in a
// reload: what each rate limit has let through, the calls in flight, the issuers' keys and people's tokens.
type Memory struct {
	Counts   *ratelimit.Counts
	ledger   *admission.Ledger
	guard    *auth.Guard
	accounts *credential.Accounts
}

// Next returns the Memory of the next catalog, or of the first if m is nil.
// Building on it leaves m as it is, so a reload may yet fail.
func (m *Memory) Next() *Memory {
	if m == nil {
		m = &Memory{ledger: admission.NewLedger()}
	}
	return &Memory{Counts: m.Counts.Next(), ledger: m.ledger, guard: m.guard, accounts: m.accounts}
}
