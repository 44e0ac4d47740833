package postgres

import (
	"context"
	_ "embed" // for the proof's SQL
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

var (
	//go:embed writes.sql
	selectWrites string
	//go:embed settings.sql
	selectSettingGrants string
	//go:embed doubts.sql
	selectDoubts string
)

func (c *conn) Privileges(ctx context.Context) (sql.Privileges, error) {
	// The search path keeps other schemas from standing in for the catalog. JIT
	// would take far longer to compile these queries than they take to run.
	setUp := append(c.readOpening(ctx), "SET LOCAL search_path = pg_catalog, pg_temp", "SET LOCAL jit = off")
	login := "SELECT session_user, to_regclass('pg_parameter_acl') IS NOT NULL"
	results, err := c.query(ctx, slices.Concat(setUp, []string{login, selectWrites, selectDoubts})...)
	if err != nil {
		return sql.Privileges{}, err
	}
	who, writes, doubts := results[len(setUp)].Rows[0], results[len(setUp)+1], results[len(setUp)+2]
	found := sql.Privileges{Login: string(who[0]), Writes: privilegesIn(writes), Doubts: privilegesIn(doubts)}
	if grantsSettings := string(who[1]) == "t"; grantsSettings {
		if results, err = c.query(ctx, selectSettingGrants); err != nil {
			return sql.Privileges{}, err
		}
		found.Writes = append(found.Writes, privilegesIn(results[0])...)
	}
	return found, c.Rollback()
}

func privilegesIn(result *pgconn.Result) []sql.Privilege {
	var found []sql.Privilege
	for _, row := range result.Rows {
		p := sql.Privilege{Can: string(row[0]), Fix: string(row[1])}
		if len(row) >= 4 {
			p.Use = sql.Use{Action: string(row[2]), Object: string(row[3])}
		}
		p.Waivable = len(row) == 5 && string(row[4]) == "t"
		found = append(found, p)
	}
	return found
}
