package sql

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// plan compiles the statement with its triggers, under the authorizer. It finds
// no needs, since SQLite has no logins to hold them against, and no SELECT can write.
func (c *sqliteConn) plan(ctx context.Context, statement *sqltext.Statement, values value.Object, _ bool) (Plan, error) {
	r := request{Template: statement.Whole(), values: values}
	rows, err := c.query(ctx, "EXPLAIN "+renderSQLite(r), bindSQLite(r))
	if err != nil {
		return Plan{}, sqliteError(err)
	}
	return Plan{}, rows.Close()
}

func (*sqliteConn) powers(context.Context) ([]Privilege, error) { return nil, nil }

func (*sqliteConn) tableQuery() string {
	return `SELECT 1 AS rolls_back, EXISTS (SELECT 1 FROM pragma_index_list(:table) AS i WHERE i."unique" AND NOT i.partial
		AND (SELECT group_concat(name) FROM pragma_index_info(i.name)) = :column COLLATE NOCASE) AS keyed`
}
