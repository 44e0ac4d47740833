package writeserver

import (
	"cmp"
	"crypto/ed25519"
	"log/slog"
	"time"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// openNotices returns nil if the catalog names no webhook.
func openNotices(section *config.Notify, key ed25519.PrivateKey, log *slog.Logger) (*notify.Sender, error) {
	if section == nil {
		return nil, nil
	}
	if _, err := section.ResolveURL(); err != nil {
		return nil, err
	}
	return notify.New(notify.Options{URL: section.ResolveURL, SigningKey: key, Logger: log}), nil
}

func messageOf(n operation.Notice) notify.Message {
	m := notify.Message{Type: string(n.Kind), Fields: []notify.Field{
		{Name: "operation_id", Value: n.OperationID},
		{Name: "tool", Value: n.Tool},
		{Name: "caller", Value: n.Caller},
		{Name: "status", Value: string(n.Status)},
		{Name: "reason", Value: n.Reason},
		{Name: "operator", Value: n.Operator},
	}}
	switch n.Kind {
	case operation.BecameUnknown:
		m.Text = "A write's outcome is unknown. Unless it settles itself, check the backend and run postern ops resolve."
	case operation.Settled:
		m.Text = "A write whose outcome was unknown is settled."
	case operation.Contradicted:
		m.Text = "A late result contradicts how a write was settled, and now stands. Check what was done in between."
	}
	return m
}

func (s *Server) tellApprovers(n approval.Notice) {
	s.stores.notices.Send(notify.Message{Type: "approval.requested", Text: "A write is waiting for approval.", Link: n.Link, Fields: []notify.Field{
		{Name: "summary", Value: n.Summary},
		{Name: "tool", Value: n.Tool},
		{Name: "caller", Value: cmp.Or(n.Requester.Email, n.Requester.Subject)},
		{Name: "approval_id", Value: n.ID},
		{Name: "expires_at", Value: n.Expires.UTC().Format(time.RFC3339)},
	}})
}
