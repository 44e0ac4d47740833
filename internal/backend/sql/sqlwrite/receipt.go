package sqlwrite

import (
	"context"
	"errors"
	"fmt"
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

// ReceiptStatements returns all that is ever run on a table of receipts.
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
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return backend.Unknown, err
	}
	if err = r.add(ctx, tx, id, 1); err == nil {
		_, err = tx.commit(ctx)
	}
	_ = tx.rollback() // prove has shown that this table rolls back.
	switch {
	case err == nil:
		return backend.Failed, nil
	case errors.Is(err, errReceiptTaken):
		return r.read(ctx, id)
	default:
		return backend.Unknown, err
	}
}

func (r *receipts) read(ctx context.Context, id string) (backend.Status, error) {
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return backend.Unknown, err
	}
	defer tx.session.Close()
	found, err := tx.session.Query(ctx, sql.Query{Statement: r.find, Values: receiptValues(id, 0)})
	if err != nil || len(found.Rows) != 1 {
		return backend.Unknown, errors.Join(errors.New("the receipt that is there could not be read"), err)
	}
	if row, _ := found.Rows[0].(value.Object); row.Get("voided") == value.Int(0) {
		return backend.Succeeded, nil
	}
	return backend.Failed, nil
}

// prove checks that the table refuses a second row and forgets one that is
// rolled back. Without both, a receipt would give the wrong answer.
func (r *receipts) prove(ctx context.Context, id string) error {
	tx, err := begin(ctx, r.db, false)
	if err != nil {
		return err
	}
	probe := "probe " + id
	if err = r.add(ctx, tx, probe, 1); err == nil {
		switch err = r.add(ctx, tx, probe, 1); {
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
