package writeserver

import "github.com/postern-mcp/postern/writeserver/internal/approval"

// Queue lets a test decide a request without the pages.
func (s *Server) Queue() *approval.Queue { return s.approvals }
