package writeserver

import (
	"fmt"

	"github.com/postern-mcp/postern/writeserver/internal/approval"
)

// newQueue returns nil for a catalog without pages, which may then ask for no approval.
func (s *Server) newQueue() (*approval.Queue, error) {
	section := s.catalog.Write.Approvals
	if section == nil {
		for _, t := range s.catalog.WriteTools() {
			if t.Approval != nil {
				return nil, fmt.Errorf("%s: %s asks for approval, but there is nowhere to give it; add `write.approvals`", t.Place(), t.Name)
			}
		}
		return nil, nil
	}
	url, err := section.URL.ResolveSecureURL()
	if err != nil {
		return nil, err
	}
	return &approval.Queue{
		Chain:   s.stores.chain,
		Secrets: s.secrets,
		Tools:   s.tools,
		Link:    func(id string) string { return url.JoinPath("requests", id).String() },
		Notify:  s.tellApprovers,
	}, nil
}
