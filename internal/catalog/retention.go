package catalog

import (
	"time"

	"github.com/postern-mcp/postern/internal/config"
)

// Retention is how long a record in the audit chain can bear on a new write.
// Pruning anything younger could let an effect happen twice.
func (c *Catalog) Retention() time.Duration {
	longest := config.DefaultKeyTTL
	if c.Write != nil {
		if longest = c.Write.KeyTTL; c.Write.Approvals != nil {
			longest = max(longest, config.SessionLifetime) // A record is what keeps a session signed out.
		}
	}
	for _, t := range c.WriteTools() {
		longest = max(longest, t.Retention())
	}
	return longest
}

// Retention is how long a record of a call to this write tool can bear on another, apart from its key.
func (t *Tool) Retention() time.Duration {
	longest := t.Duplicates.Window + t.Timeout
	for _, budget := range t.Budgets {
		longest = max(longest, budget.Per)
	}
	if t.Approval != nil {
		longest = max(longest, t.Approval.Expires)
	}
	if t.Confirm {
		longest = max(longest, ConfirmationLife)
	}
	return longest
}
