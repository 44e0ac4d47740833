package sqldb

import (
	"context"
	_ "embed" // for the proof's SQL
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	//go:embed postgres_writes.sql
	postgresWrites string
	//go:embed postgres_doubts.sql
	postgresDoubts string
)

func (c *postgresConn) privileges(ctx context.Context) (privileges, error) {
	// The search path keeps other schemas from standing in for the catalog. JIT
	// would take far longer to compile these queries than they take to run.
	setUp := []string{beginSnapshot, "SET LOCAL search_path = pg_catalog, pg_temp", "SET LOCAL jit = off"}
	results, err := c.query(ctx, slices.Concat(setUp, []string{"SELECT session_user", postgresWrites, postgresDoubts, "ROLLBACK"})...)
	if err != nil {
		return privileges{}, err
	}
	login, writes, doubts := results[len(setUp)], results[len(setUp)+1], results[len(setUp)+2]
	return privileges{login: string(login.Rows[0][0]), writes: privilegesIn(writes), doubts: privilegesIn(doubts)}, nil
}

func privilegesIn(result *pgconn.Result) []Privilege {
	var found []Privilege
	for _, row := range result.Rows {
		found = append(found, Privilege{Can: string(row[0]), Fix: string(row[1])})
	}
	return found
}
