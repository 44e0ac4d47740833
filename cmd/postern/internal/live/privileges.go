package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// auditTable starts the name of each of the chain's tables.
const auditTable = "postern_audit"

// checkWriteLogin reports what the login may do that no tool asks of it.
func (d *database) checkWriteLogin(ctx context.Context) error {
	if d.Service.Type == catalog.SQLite {
		return d.checkWriteFile(ctx)
	}
	beyond, err := within(ctx, func(ctx context.Context) ([]sqldb.Privilege, error) { return d.inspection.Beyond(ctx, d.needs) })
	if err != nil {
		return err
	}
	byRule := map[string][]sqldb.Privilege{}
	for _, p := range beyond {
		byRule[ruleOf(p)] = append(byRule[ruleOf(p)], p)
	}
	d.excess(byRule, rule.WriteLoginAdmin, "can do more than read and change rows", "")
	d.excess(byRule, rule.WriteLoginAudit, "can reach the audit chain, which is the record of its own writes", "")
	if d.refused > 0 {
		d.add(Unchecked, "needs-unknown", fmt.Sprintf("the grants of %s were not held against its needs, as a statement does not prepare", d), "correct that first")
		return nil
	}
	var caution string
	if slices.Sort(d.unseen); d.unseen != nil {
		caution = "keep what is needed by " + strings.Join(slices.Compact(d.unseen), " and ") + ", into which the check cannot see; "
	}
	if slices.ContainsFunc(beyond, func(p sqldb.Privilege) bool { return strings.HasSuffix(p.Object, "*") }) {
		caution += "grant table by table, in place of *; "
	}
	d.excess(byRule, rule.WriteLoginChanges, "can make changes that no tool makes", caution)
	d.excess(byRule, rule.WriteLoginReads, "can read tables that no tool reads", caution)
	if len(beyond) == 0 {
		d.pass("%s may do no more than its tools need", d)
	}
	return nil
}

func ruleOf(p sqldb.Privilege) string {
	switch table := p.Object[strings.LastIndexByte(p.Object, '.')+1:]; {
	case strings.HasPrefix(table, auditTable):
		return rule.WriteLoginAudit
	case p.Action == "SELECT":
		return rule.WriteLoginReads
	case slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "TRUNCATE", "USAGE", "EXECUTE"}, p.Action):
		return rule.WriteLoginChanges
	default:
		return rule.WriteLoginAdmin
	}
}

func (d *database) excess(byRule map[string][]sqldb.Privilege, name, what, caution string) {
	if len(byRule[name]) > 0 {
		can, fix := describe(byRule[name])
		d.add(Warning, name, fmt.Sprintf("%s %s: it %s", d, what, can), caution+fix)
	}
}

// describe completes "it …", and gives the SQL that ends that.
func describe(privileges []sqldb.Privilege) (can, fix string) {
	const mostShown = 8
	var cans, fixes []string
	for _, p := range privileges[:min(len(privileges), mostShown)] {
		if cans = append(cans, p.Can); !slices.Contains(fixes, p.Fix) {
			fixes = append(fixes, p.Fix)
		}
	}
	if hidden := len(privileges) - mostShown; hidden > 0 {
		cans = append(cans, fmt.Sprintf("and %d more", hidden))
	}
	return strings.Join(cans, ", "), strings.Join(fixes, "; ")
}

// checkWriteFile is for SQLite, where whoever writes to a file may write to all of it.
func (d *database) checkWriteFile(ctx context.Context) error {
	holdsChain, err := within(ctx, func(ctx context.Context) (bool, error) { return d.inspection.CanRead(ctx, auditTable) })
	switch {
	case err != nil:
	case holdsChain:
		d.add(Warning, rule.WriteLoginAudit, fmt.Sprintf("the file of %s holds the audit chain, which is the record of its own writes", d), "give `write.audit.store` a file of its own")
	default:
		d.pass("the file of %s holds no audit chain; SQLite has no logins to narrow", d)
	}
	return err
}
