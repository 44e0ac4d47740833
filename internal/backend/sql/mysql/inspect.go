package mysql

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// Plan only prepares, which checks names and privileges. EXPLAIN may run a
// function, and names aliases in place of tables, so the needs come from the text.
func (c *conn) Plan(ctx context.Context, statement *sqltext.Statement, values value.Object, reading bool) (sql.Plan, error) {
	text, _, err := bind(sql.Request{Template: statement.Whole(), Values: values})
	if err != nil {
		return sql.Plan{}, err
	}
	// A read-only session does not even prepare a change.
	access := "READ WRITE"
	if c.readOnly = false; reading {
		access = "READ ONLY"
	}
	if err := c.wire.exec(ctx, "SET SESSION TRANSACTION "+access); err != nil {
		return sql.Plan{}, err
	}
	_, err = c.prepare(ctx, text)
	c.prepared.Remove(text)
	if refusal, ok := errors.AsType[*sql.Refusal](refusalOf(err)); ok && reading && refusal.In("25006") {
		return sql.Plan{Writes: "it locks or changes rows"}, nil
	}
	if err != nil {
		return sql.Plan{}, refusalOf(err)
	}
	database, err := c.wire.row(ctx, "SELECT DATABASE()")
	if err != nil {
		return sql.Plan{}, err
	}
	plan := sql.Plan{Shallow: statement.Changes() && !statement.CountsRows()}
	for _, mention := range statement.Mentions() {
		plan.Needs = append(plan.Needs, sql.Use{Action: mention.Action, Object: strings.ToLower(cmp.Or(mention.Schema, database[0]) + "." + mention.Name)})
	}
	return plan, nil
}

func (c *conn) Powers(ctx context.Context) ([]sql.Privilege, error) {
	found, err := c.Privileges(ctx)
	if err != nil {
		return nil, err
	}
	grants, err := c.grantsUnder(ctx, "NONE")
	for _, g := range grants {
		for _, privilege := range g.privileges {
			if p := g.privilege(privilege); p.Action == "SELECT" {
				found.Writes = append(found.Writes, p)
			}
		}
	}
	return found.Writes, err
}

func (*conn) TableQuery() string {
	const table = "table_schema = COALESCE(NULLIF(:schema, ''), DATABASE()) AND table_name = :table"
	return `SELECT EXISTS (SELECT 1 FROM information_schema.statistics WHERE ` + table + ` AND non_unique = 0
			GROUP BY index_name HAVING COUNT(*) = 1 AND MIN(column_name) = :column) AS keyed,
		EXISTS (SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine)
			WHERE ` + table + ` AND transactions = 'YES') AS rolls_back`
}
