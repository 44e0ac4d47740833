package approval

import "github.com/postern-mcp/postern/audit"

// ApproverOf returns who made the decision that a record holds, or nil if it holds none.
func ApproverOf(record audit.Record) *audit.Caller {
	if e, _ := readEntry(record); e != nil && e.status() != Pending {
		return &e.state.Approver
	}
	return nil
}
