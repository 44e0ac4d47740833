package sqlwrite

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// withoutRollback finds the tables that a MySQL login can see, and whose engine has no transactions.
// A trigger, a view or a routine may lead a write to any of them, and the login cannot see which.
const withoutRollback = `SELECT concat(table_schema, '.', table_name) AS name FROM information_schema.tables
	WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
	AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO') ORDER BY 1`

// TablesWithoutRollback names, with their schemas, the tables in which a write that is rolled back may last.
func TablesWithoutRollback(ctx context.Context, db *sql.DB) (names []string, _ error) {
	if db.Dialect() != sqltext.MySQL {
		return nil, nil
	}
	statement, err := sqltext.Parse(sqltext.MySQL, withoutRollback)
	if err != nil {
		return nil, err
	}
	session, err := db.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	found, err := session.Query(ctx, sql.Query{Statement: statement})
	for _, row := range found.Rows {
		names = append(names, value.Text(row.(value.Object).Get("name")))
	}
	return names, err
}
