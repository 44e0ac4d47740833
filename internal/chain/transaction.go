package chain

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// transaction holds the chain's lock until it ends. It is not a sql.Tx, whose
// BEGIN would cost a round trip of its own.
type transaction struct {
	store *store
	conn  *sql.Conn
	// head is set by lockAtHead, unless the chain is empty.
	head head
}

// lock begins a transaction in which no other replica can append.
func (s *store) lock(ctx context.Context) (*transaction, error) {
	return s.beginWith(ctx, func(ctx context.Context, conn *sql.Conn) (head, error) {
		_, err := conn.ExecContext(ctx, strings.Join(s.begin, ";\n"))
		return head{}, err
	})
}

// lockAtHead is lock for a store whose tables exist. The same round trip reads the head.
func (s *store) lockAtHead(ctx context.Context) (*transaction, error) {
	return s.beginWith(ctx, func(ctx context.Context, conn *sql.Conn) (head, error) {
		return s.beginAtHead(ctx, conn, s.begin)
	})
}

const selectHead = `SELECT seq, hash FROM postern_audit ORDER BY seq DESC LIMIT 1`

func (s *store) beginWith(ctx context.Context, begin func(context.Context, *sql.Conn) (head, error)) (*transaction, error) {
	return retry(ctx, s, s.writer, func(ctx context.Context) (_ *transaction, err error) {
		tx := &transaction{store: s}
		if tx.conn, err = s.writer.Conn(ctx); err != nil {
			return nil, err
		}
		if tx.head, err = begin(ctx, tx.conn); err != nil {
			tx.abandon()
			return nil, err
		}
		return tx, nil
	})
}

func (tx *transaction) exec(ctx context.Context, statements string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, tx.store.within.step)
	defer cancel()
	if _, err := tx.conn.ExecContext(ctx, statements, args...); err != nil {
		return fmt.Errorf("%s: %w", tx.store.name, err)
	}
	return nil
}

// append inserts the rows, runs the further statements, and commits.
func (tx *transaction) append(rows []row, further []string) (mayHaveLanded bool, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), tx.store.within.step)
	defer cancel()
	committed, err := tx.store.insert(ctx, tx.conn, rows, len(further) == 0)
	if err != nil {
		err = fmt.Errorf("insert into %s: %w", tx.store.name, err)
	}
	for i := 0; i < len(further) && err == nil; i++ {
		err = tx.exec(ctx, further[i])
	}
	switch {
	case err != nil:
		tx.abandon()
		return committed, err
	case committed:
		_ = tx.conn.Close() // This only returns the connection to the pool.
		return true, nil
	default:
		return true, tx.commit(context.Background())
	}
}

// commit may have taken effect even when it fails.
func (tx *transaction) commit(ctx context.Context) error { return tx.end(ctx, "COMMIT") }

// rollback cannot fail to, since end closes a connection that does not answer.
func (tx *transaction) rollback() { _ = tx.end(context.Background(), "ROLLBACK") }

// flush ends a transaction that changed nothing, and returns once all that it
// saw is durable. A commit that was interrupted is visible on a PostgreSQL
// primary before its synchronous standby has it, and only a transaction that
// has written waits for the standby. So this writes a row and takes it back.
func (tx *transaction) flush(ctx context.Context) error {
	return tx.end(ctx, `SAVEPOINT probe;
		INSERT INTO postern_audit_marks (mark, seq) VALUES ('', 0);
		ROLLBACK TO probe;
		COMMIT`)
}

func (tx *transaction) end(ctx context.Context, statements string) error {
	if err := tx.exec(ctx, statements); err != nil {
		tx.abandon()
		return err
	}
	// This only returns the connection to the pool.
	_ = tx.conn.Close()
	return nil
}

// abandon closes the connection, which rolls back, so that the next transaction
// starts on a fresh one. After the transaction's end it does nothing.
func (tx *transaction) abandon() {
	_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn })
}
