package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// plan only prepares, which checks names and privileges. EXPLAIN may run a
// function, and names aliases in place of tables, so the needs come from the text.
func (c *mysqlConn) plan(ctx context.Context, statement *sqltext.Statement, values value.Object, reading bool) (Plan, error) {
	sql, _, err := bindMySQL(request{Template: statement.Whole(), values: values})
	if err != nil {
		return Plan{}, err
	}
	// A read-only session does not even prepare a change.
	access := "READ WRITE"
	if c.readOnly = false; reading {
		access = "READ ONLY"
	}
	if err := c.wire.exec(ctx, "SET SESSION TRANSACTION "+access); err != nil {
		return Plan{}, err
	}
	_, err = c.prepare(ctx, sql)
	c.prepared.Remove(sql)
	if refusal, ok := errors.AsType[*Refusal](mysqlError(err)); ok && reading && refusal.in("25006") {
		return Plan{Writes: "it locks or changes rows"}, nil
	}
	if err != nil {
		return Plan{}, mysqlError(err)
	}
	database, err := c.wire.row(ctx, "SELECT DATABASE()")
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Shallow: statement.Changes() && !statement.CountsRows()}
	for _, mention := range statement.Mentions() {
		plan.Needs = append(plan.Needs, Use{mention.Action, strings.ToLower(cmp.Or(mention.Schema, database[0]) + "." + mention.Name)})
	}
	return plan, nil
}

func (c *mysqlConn) powers(ctx context.Context) ([]Privilege, error) {
	found, err := c.privileges(ctx)
	if err != nil {
		return nil, err
	}
	grants, err := c.grantsUnder(ctx, "NONE")
	for _, g := range grants {
		for _, privilege := range g.privileges {
			if use := g.use(privilege); use.Action == "SELECT" {
				found.writes = append(found.writes, Privilege{
					Can: fmt.Sprintf("has %s on %s as %s", privilege, g.object, g.grantee),
					Fix: fmt.Sprintf("REVOKE %s ON %s FROM %s", privilege, g.object, g.grantee),
					Use: use,
				})
			}
		}
	}
	return found.writes, err
}

// use words one of the grant's privileges as a plan would need it.
func (g mysqlGrant) use(privilege string) Use {
	action, _, _ := strings.Cut(privilege, " (")
	object := strings.TrimPrefix(strings.TrimPrefix(g.object, "PROCEDURE "), "FUNCTION ")
	return Use{action, strings.ToLower(strings.ReplaceAll(object, "`", ""))}
}

func (*mysqlConn) tableQuery() string {
	const table = "table_schema = COALESCE(NULLIF(:schema, ''), DATABASE()) AND table_name = :table"
	return `SELECT EXISTS (SELECT 1 FROM information_schema.statistics WHERE ` + table + ` AND non_unique = 0
			GROUP BY index_name HAVING COUNT(*) = 1 AND MIN(column_name) = :column) AS keyed,
		EXISTS (SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine)
			WHERE ` + table + ` AND transactions = 'YES') AS rolls_back`
}
