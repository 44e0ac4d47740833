package sqlwrite

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// receiptTimeout bounds the wait for a transaction that still holds a receipt.
const receiptTimeout = 3 * time.Second

// receipts is a table with one row for each operation. An effect's transaction
// inserts its row first, and recovery inserts a void one under the same id.
// The primary key lets only one of the two commit.
type receipts struct {
	db           *sql.DB
	insert, find *sqltext.Statement
}

// What a receipt's column `voided` holds.
const (
	committed = iota
	void
	// voidInPart is void, on a database where some of the write may have lasted all the same.
	// It is stored, so that mending the table later does not change the answer.
	voidInPart
)

// A MySQL procedure that commits takes the receipt with it. So a write that calls one
// adds a row before the call and another before its own COMMIT, under these endings of its id.
const calledEnding, endedEnding = " called", " ended"

// ReceiptsDDL returns the SQL that creates a table of receipts.
func ReceiptsDDL(dialect, table string) (string, error) {
	columns := map[sqltext.Dialect]string{
		sqltext.Postgres: "  operation_id text PRIMARY KEY,\n  voided integer NOT NULL,\n  created_at timestamptz NOT NULL DEFAULT now()\n)",
		sqltext.MySQL:    "  operation_id varchar(64) PRIMARY KEY,\n  voided integer NOT NULL,\n  created_at datetime NOT NULL DEFAULT CURRENT_TIMESTAMP\n) ENGINE = InnoDB",
		sqltext.SQLite:   "  operation_id TEXT PRIMARY KEY,\n  voided INTEGER NOT NULL,\n  created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP\n)",
	}[sqltext.Dialect(dialect)]
	switch {
	case columns == "":
		return "", fmt.Errorf("%q is not a dialect of receipts; choose postgres, mysql or sqlite", dialect)
	case !sqlspec.TableName.MatchString(table):
		return "", fmt.Errorf("%q is not a plain table name; use letters, digits and _", table)
	}
	return fmt.Sprintf("-- Each write login of the service needs SELECT and INSERT on this table.\nCREATE TABLE IF NOT EXISTS %s (\n%s;\n", table, columns), nil
}

// ReceiptKey is the column that a table of receipts must keep unique.
const ReceiptKey = "operation_id"

// ReceiptStatements returns all that a write server runs on a table of receipts.
func ReceiptStatements(dialect sqltext.Dialect, table string) (insert, find *sqltext.Statement, _ error) {
	insert, insertErr := sqltext.Parse(dialect, "INSERT INTO "+table+" ("+ReceiptKey+", voided) VALUES (:id, :voided)")
	find, findErr := sqltext.Parse(dialect, "SELECT voided FROM "+table+" WHERE "+ReceiptKey+" = :id")
	return insert, find, errors.Join(insertErr, findErr)
}

func newReceipts(db *sql.DB, table string) (*receipts, error) {
	if table == "" {
		return nil, nil
	}
	insert, find, err := ReceiptStatements(db.Dialect(), table)
	return &receipts{db: db, insert: insert, find: find}, err
}

var errReceiptTaken = errors.New("the operation already has a receipt")

func (r *receipts) add(ctx context.Context, tx *transaction, id string, voided int) error {
	_, err := tx.session.Query(ctx, sql.Query{Statement: r.insert, Values: receiptValues(id, voided)})
	if refusal := sql.RefusalIn(err); refusal != nil && refusal.SQLState == "23505" {
		return tool.Errorf(tool.Timeout, "The write took too long to start and was called off, so nothing was done. Send the same call again.").Because(errReceiptTaken)
	}
	return err
}

func receiptValues(id string, voided int) value.Object {
	return value.Object{{Name: "id", Value: value.String(id)}, {Name: "voided", Value: value.Int(voided)}}
}

// settle learns whether the operation's transaction committed. If it has not, it now never can.
func (r *receipts) settle(ctx context.Context, id string) (backend.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	if err := r.prove(ctx, id); err != nil {
		return backend.Unknown, err
	}
	tables, err := TablesWithoutRollback(ctx, r.db)
	if err != nil {
		return backend.Unknown, err
	}
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return backend.Unknown, err
	}
	voided := void
	if tables != nil {
		voided = voidInPart
	}
	if err = r.add(ctx, tx, id, voided); err == nil {
		_, err = tx.commit(ctx)
	}
	_ = tx.rollback() // prove has shown that this table rolls back.
	switch {
	case err == nil && tables == nil:
		return backend.Failed, nil
	case err == nil:
		return backend.Unknown, fmt.Errorf("%w: %s", errMayHaveLasted, value.Shorten(strings.Join(tables, ", "), 500))
	case errors.Is(err, errReceiptTaken):
		return r.read(ctx, id)
	default:
		return backend.Unknown, err
	}
}

var (
	errMayHaveLasted = errors.New("the write did not commit, but may have changed a table whose engine cannot roll back")
	errCommittedPart = fmt.Errorf("%w: a procedure committed some of it", sql.ErrEscaped)
)

func (r *receipts) read(ctx context.Context, id string) (backend.Status, error) {
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return backend.Unknown, err
	}
	defer tx.session.Close()
	var voided [3]value.Value
	for i, ending := range []string{"", calledEnding, endedEnding} {
		found, err := tx.session.Query(ctx, sql.Query{Statement: r.find, Values: receiptValues(id+ending, 0)})
		if err != nil {
			return backend.Unknown, err
		}
		if len(found.Rows) == 1 {
			voided[i] = found.Rows[0].(value.Object).Get("voided")
		}
	}
	switch own, called, ended := voided[0], voided[1] != nil, voided[2] != nil; {
	case called && !ended:
		return backend.Unknown, errCommittedPart
	case own == value.Int(committed):
		return backend.Succeeded, nil
	case own == value.Int(void):
		return backend.Failed, nil
	case own == value.Int(voidInPart):
		return backend.Unknown, errMayHaveLasted
	default:
		return backend.Unknown, errors.New("the receipt that is there could not be read")
	}
}

// prove checks that the table refuses a second row and forgets one that is
// rolled back. Without both, a receipt would give the wrong answer.
func (r *receipts) prove(ctx context.Context, id string) error {
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return err
	}
	probe := "probe " + id
	if err = r.add(ctx, tx, probe, void); err == nil {
		switch err = r.add(ctx, tx, probe, void); {
		case errors.Is(err, errReceiptTaken):
			err = nil
		case err == nil:
			err = unfit("takes one operation_id twice, since that is not its primary key")
		}
	}
	switch doubt := tx.rollback(); {
	case errors.Is(doubt, sql.ErrEscaped):
		return unfit("keeps a row that is rolled back")
	case err != nil || doubt != nil:
		return fmt.Errorf("checking the table of receipts, which `postern ddl receipts` makes: %w", errors.Join(err, doubt))
	default:
		return nil
	}
}

// unfit is an error that keeps the server from starting.
func unfit(flaw string) error {
	return &sql.ConfigError{Message: "the table of receipts " + flaw + "; make it as `postern ddl receipts` does"}
}
