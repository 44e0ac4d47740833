package sqlwrite

import (
	"context"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// changingFunctions finds those of :names that can change something. Of PostgreSQL's
// own, few that are volatile do. SQLite has no such functions.
var changingFunctions = map[sqltext.Dialect]string{
	sqltext.Postgres: `SELECT 1 FROM pg_catalog.pg_proc WHERE upper(proname) IN (:names) AND provolatile = 'v'
		AND (pronamespace <> 'pg_catalog'::regnamespace OR proname ~ '^(lo_|setval|pg_(notify|cancel|terminate))')`,
	sqltext.MySQL: `SELECT 1 FROM information_schema.routines WHERE routine_type = 'FUNCTION' AND upper(routine_name) IN (:names)
		AND sql_data_access NOT IN ('NO SQL', 'READS SQL DATA')`,
}

// needChangingFunction is for a transaction in which only queries ran. It has
// done nothing, unless one of them called a function that can change things.
func needChangingFunction(ctx context.Context, session *sql.Session, queries []*sqltext.Statement) error {
	calls, err := callsChangingFunction(ctx, session, queries...)
	if err == nil && !calls {
		return backend.Skipped()
	}
	return err
}

func callsChangingFunction(ctx context.Context, session *sql.Session, queries ...*sqltext.Statement) (bool, error) {
	var names []string
	for _, query := range queries {
		names = append(names, query.Functions()...)
	}
	if names == nil || changingFunctions[queries[0].Dialect()] == "" {
		return false, nil
	}
	find, err := sqltext.Parse(queries[0].Dialect(), changingFunctions[queries[0].Dialect()])
	if err != nil {
		return false, err
	}
	found, err := session.Query(ctx, sql.Query{Statement: find, Values: value.Object{{Name: "names", Value: value.Strings(names)}}})
	return len(found.Rows) > 0, err
}
