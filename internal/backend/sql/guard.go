package sql

import (
	"context"
	"errors"
	"strings"
)

// guard runs a statement of a preview that guards a write. In a read it locks
// nothing. In the write it first locks the rows that it reads, and reads them
// only then, so that it sees all that the writer it waited for has done.
func (s *Session) guard(ctx context.Context, q Query) (Rows, error) {
	if !s.writes {
		return s.run(ctx, Request{Template: q.Statement.Unlocked(), Values: q.Values, Last: q.Last}, window{})
	}
	if err := s.lock(ctx, q); err != nil {
		return Rows{}, err
	}
	return s.run(ctx, Request{Template: q.Statement.Guarding(), Values: q.Values, Apart: true}, window{})
}

// lock goes without a lock that the author did not ask for, where the query's
// form or the login's privileges allow none.
func (s *Session) lock(ctx context.Context, q Query) error {
	locking, needed := q.Statement.Locking()
	text := strings.Join(locking.Text, "")
	if !needed || s.db.unlockable.Contains(text) {
		return nil
	}
	_, err := s.run(ctx, Request{Template: locking, Values: q.Values, Apart: true}, window{})
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused || !refusal.In("0A", "42") || q.Statement.Locks() {
		return err
	}
	s.over = nil
	s.db.unlockable.Add(text, struct{}{})
	s.db.options.Logger.WarnContext(ctx, "a preview cannot lock its rows, so another writer can change them just before the write; give it a lock clause that the database takes",
		"reason", refusal.Error())
	return nil
}
