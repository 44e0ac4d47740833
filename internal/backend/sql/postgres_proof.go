package sql

import (
	"context"
	_ "embed" // for the proof's SQL
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	//go:embed postgres_writes.sql
	postgresWrites string
	//go:embed postgres_settings.sql
	postgresSettingGrants string
	//go:embed postgres_doubts.sql
	postgresDoubts string
)

func (c *postgresConn) privileges(ctx context.Context) (privileges, error) {
	// The search path keeps other schemas from standing in for the catalog. JIT
	// would take far longer to compile these queries than they take to run.
	setUp := []string{beginSnapshot, "SET LOCAL search_path = pg_catalog, pg_temp", "SET LOCAL jit = off"}
	login := "SELECT session_user, to_regclass('pg_parameter_acl') IS NOT NULL"
	results, err := c.query(ctx, slices.Concat(setUp, []string{login, postgresWrites, postgresDoubts})...)
	if err != nil {
		return privileges{}, err
	}
	who, writes, doubts := results[len(setUp)].Rows[0], results[len(setUp)+1], results[len(setUp)+2]
	found := privileges{login: string(who[0]), writes: privilegesIn(writes), doubts: privilegesIn(doubts)}
	if grantsSettings := string(who[1]) == "t"; grantsSettings {
		if results, err = c.query(ctx, postgresSettingGrants); err != nil {
			return privileges{}, err
		}
		found.writes = append(found.writes, privilegesIn(results[0])...)
	}
	return found, c.rollback(ctx)
}

func privilegesIn(result *pgconn.Result) []Privilege {
	var found []Privilege
	for _, row := range result.Rows {
		p := Privilege{Can: string(row[0]), Fix: string(row[1])}
		if len(row) == 4 {
			p.Use = Use{Action: string(row[2]), Object: string(row[3])}
		}
		found = append(found, p)
	}
	return found
}
