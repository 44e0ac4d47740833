package writeserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
)

// Queue lets a test decide a request without the pages.
func (s *Server) Queue() *approval.Queue { return s.current().approvals }

func (s *Server) current() (current *generation) {
	s.live.Use(func(g *generation) { current = g })
	return current
}

// StopRunning makes the server one that dies between an approval and its write.
func (s *Server) StopRunning() { s.runner.Close() }

// MessageOf words the notice that a record owes.
func (s *Server) MessageOf(ctx context.Context, r chain.Record) (notify.Message, error) {
	return s.messageOf(ctx, r)
}
