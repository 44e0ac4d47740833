package chain

import (
	"context"
	"fmt"
)

// format2Mark is in the index for each record that begins a run of format 2,
// and no prune removes it. It tells a table of parts that was lost from one that is yet to be made.
const format2Mark = "audit:format2"

const upgradeStep = "have the database's owner run deploy/sql/audit.sql, " +
	"or the output of `postern ddl audit` with the grants in docs/reference/audit.md"

// tables says which of the chain's tables exist.
type tables struct {
	records, marks, parts bool
	// granted is set if this login may read and insert parts.
	granted bool
}

func (s *store) tables(ctx context.Context) (tables, error) {
	return retry(ctx, s, s.readers, func(ctx context.Context) (t tables, err error) {
		err = s.readers.QueryRowContext(ctx, s.selectTables).Scan(&t.records, &t.marks, &t.parts, &t.granted)
		return t, err
	})
}

// prepare makes sure of the tables that a chain in format 1 can be read from.
// Where they exist it runs no DDL, so a role with SELECT and INSERT is enough.
func (s *store) prepare(ctx context.Context) error {
	if s.ready.Load() {
		return nil
	}
	t, err := s.tables(ctx)
	switch {
	case err != nil:
		return err
	case t.records && t.marks:
	case t.records || t.marks:
		// An empty index would tell every guard that nothing has happened yet.
		return fmt.Errorf("%s has only one of the tables postern_audit and postern_audit_marks: restore the other", s.name)
	case t.parts:
		return fmt.Errorf("%s has the table postern_audit_parts, but neither postern_audit nor postern_audit_marks: restore them", s.name)
	case !s.writable:
		return fmt.Errorf("%s has no table postern_audit: check that it is the write server's store, and that the server has run", s.name)
	default:
		if err := s.createTables(ctx, "the tables are missing, and this login cannot create them"); err != nil {
			return err
		}
	}
	s.ready.Store(true)
	return nil
}

// check says why the chain cannot be used. A writer also needs the table of
// parts, which it creates for a chain in format 1 if it may.
func (s *store) check(ctx context.Context) error {
	found, err := read(ctx, s, func(ctx context.Context) (lookup, error) {
		return s.lookUp(ctx, s.readers, []string{format2Mark}, head{})
	})
	if err != nil {
		return err
	}
	if _, err := found.headFormat(); err != nil || !s.writable {
		return err
	}
	// The tables come second: another replica may create one and write to it in between.
	t, err := s.tables(ctx)
	switch {
	case err != nil:
		return err
	case !t.parts && found.newest[format2Mark] != nil:
		return fmt.Errorf("%s has lost the table postern_audit_parts, which its records in format 2 need: restore it", s.name)
	case !t.parts:
		return s.createTables(ctx, "the table postern_audit_parts is missing, and this login cannot create it")
	case !t.granted:
		return fmt.Errorf("this login may not SELECT from and INSERT into postern_audit_parts in %s; %s", s.name, upgradeStep)
	default:
		return nil
	}
}

// createTables holds the lock, since IF NOT EXISTS alone fails when replicas start together.
func (s *store) createTables(ctx context.Context, failure string) error {
	tx, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer tx.abandon()
	if err := tx.exec(ctx, s.ddl); err != nil {
		return fmt.Errorf("%s; %s: %w", failure, upgradeStep, err)
	}
	return tx.commit(ctx)
}
