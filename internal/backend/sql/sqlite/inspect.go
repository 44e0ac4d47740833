package sqlite

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// Plan compiles the statement with its triggers, under the authorizer. It finds
// no needs, since SQLite has no logins to hold them against, and no SELECT can write.
func (c *conn) Plan(ctx context.Context, statement *sqltext.Statement, values value.Object, _ bool) (sql.Plan, error) {
	r := sql.Request{Template: statement.Whole(), Values: values}
	rows, err := c.query(ctx, "EXPLAIN "+render(r, nil), bind(r))
	if err != nil {
		return sql.Plan{}, refusalOf(err)
	}
	return sql.Plan{}, rows.Close()
}

func (*conn) Powers(context.Context) ([]sql.Privilege, error) { return nil, nil }

func (*conn) TableQuery() string {
	return `SELECT 1 AS rolls_back, EXISTS (SELECT 1 FROM pragma_index_list(:table) AS i WHERE i."unique" AND NOT i.partial
		AND (SELECT group_concat(name) FROM pragma_index_info(i.name)) = :column COLLATE NOCASE) AS keyed`
}
