package chain

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
)

// dialect is all that differs between the two databases.
type dialect struct {
	connector driver.Connector
	// name says which store an error is about. It holds no secret.
	name string
	ddl  string
	// selectTables selects the fields of a tables.
	selectTables string
	// begin starts a transaction and takes the chain's lock.
	begin []string
	// scanAll, if it is set, prepares a transaction to read a whole table.
	scanAll string
	// elements is a table "wanted" with a "value" for each string of the JSON array $1.
	elements string
	// wantedParts is a table "p" of the parts in $1, a JSON array of [seq, name]. It probes the index for each.
	wantedParts string
	// beginAtHead runs begin, and reads the head.
	beginAtHead func(ctx context.Context, conn *sql.Conn, begin []string) (head, error)
	// insert may send a COMMIT in the same round trip, if it is told to. It reports whether one can have been run.
	insert func(ctx context.Context, conn *sql.Conn, rows []row, mayCommit bool) (committed bool, _ error)
	// dropCopies, if it is set, clears the store's files of what was deleted.
	dropCopies func(context.Context, *store) error
	// transient reports whether a fresh connection may do better at once.
	transient func(error) bool
	// full reports whether the store has no room for another connection just now.
	full func(error) bool
}

func dialectOf(address string, writable bool, within timeouts) (dialect, error) {
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok {
		return sqliteDialect(path, writable, within)
	}
	if strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://") {
		return postgresDialect(address, writable, within)
	}
	return dialect{}, errors.New("the audit store must begin with postgres://, postgresql:// or sqlite:, as in sqlite:audit.db")
}

// DDL returns the SQL that creates the chain's tables, for "postgres" or
// "sqlite". It is safe to run again, and so adds those that a later release needs.
func DDL(dialect string) (string, error) {
	switch dialect {
	case "postgres":
		return postgresDDL, nil
	case "sqlite":
		return sqliteDDL, nil
	default:
		return "", fmt.Errorf("the audit chain has no dialect %q: use postgres or sqlite", dialect)
	}
}
