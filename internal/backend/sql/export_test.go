package sql

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
)

// Age makes the pool's connections and its proof as old as a connection may get.
func (db *DB) Age() { db.now = func() time.Time { return time.Now().Add(connectionLife) } }

// RunUnread sends a text past the lexer.
func (s *Session) RunUnread(ctx context.Context, text string) error {
	_, err := s.run(ctx, Request{Template: sqltext.Template{Text: []string{text}}}, window{})
	return err
}
