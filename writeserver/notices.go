package writeserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// operationNews and requestNews word each kind of notice.
var (
	operationNews = map[operation.NoticeKind]string{
		operation.BecameUnknown:     "A write's outcome is unknown. Unless it settles itself, check the backend and run postern ops resolve.",
		operation.Settled:           "A write whose outcome was unknown is settled.",
		operation.Contradicted:      "A late result contradicts how a write was settled, and now stands. Check what was done in between.",
		operation.BecamePartlyDone:  "A task has stopped with some of its effects done. Unless its call is sent again, undo or close it.",
		operation.Closed:            "An operator has closed a task that was partly done.",
		operation.WasUndone:         "A write is undone.",
		operation.ApprovedSucceeded: "An approved write has succeeded.",
		operation.ApprovedFailed:    "An approved write has failed, and had no effect.",
	}
	requestNews = map[approval.Status]notify.Message{
		approval.Pending:        {Type: "approval.requested", Text: "A write is waiting for approval."},
		approval.PartlyApproved: {Type: "approval.partly_approved", Text: "A write has an approval, and is waiting for another."},
		approval.Approved:       {Type: "approval.approved", Text: "A write is approved."},
		approval.Denied:         {Type: "approval.denied", Text: "A write is denied, and will not run."},
		approval.Withdrawn:      {Type: "approval.withdrawn", Text: "A request is withdrawn, and its write will not run."},
		approval.NotRun:         {Type: "approval.not_run", Text: "An approved write did not run."},
	}
)

// openNotices returns nil if the catalog names no webhook.
func (s *Server) openNotices(section *config.Write) (*notify.Sender, error) {
	if section.Notify == nil {
		return nil, nil
	}
	if _, err := section.Notify.ResolveURL(); err != nil {
		return nil, err
	}
	// The endpoint refuses a URL that cannot be read.
	publicURL, _ := section.URL.Resolve()
	channel := notify.ChannelOf(publicURL)
	return notify.New(notify.Options{
		Channel:    channel,
		Chain:      s.stores.chain,
		Lease:      notify.RedisLease{Client: s.stores.redis, Key: operation.NoticePrefix + string(channel), Length: section.Lease},
		Message:    s.messageOf,
		URL:        section.Notify.ResolveURL,
		Format:     section.Notify.Format,
		SigningKey: s.stores.signingKey,
		Logger:     s.log,
	}), nil
}

// announcing is the chain as the queue writes to it, where each record of a request owes a notice.
type announcing struct {
	operation.Chain
	notices *notify.Sender
}

func (a announcing) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if guard := entry.Guard; a.notices != nil && guard != nil {
		defer a.notices.Wake()
		entry.Guard = func(ctx context.Context, view chain.View, record *chain.Record) error {
			err := guard(ctx, view, record)
			if _, isNews := requestNews[approval.Status(record.Status)]; isNews && record.Event == chain.Approval {
				record.Marks = append(record.Marks, a.notices.Mark())
			}
			return err
		}
	}
	return a.Chain.Append(ctx, entry)
}

// messageOf uses nothing later than the record, so that a notice says the same however late it is sent.
func (s *Server) messageOf(ctx context.Context, r chain.Record) (m notify.Message, err error) {
	var request approval.Notice
	if r.ApprovalID != "" {
		request, err = approval.NoticeAt(ctx, s.stores.chain, r)
	}
	if err := errors.Join(err, s.stores.chain.Load(ctx, &r, chain.CallerPart, chain.ReasonPart)); err != nil {
		return m, err
	}
	if r.Event == chain.Pause {
		return pauseMessage(r)
	}
	if r.Event == chain.Approval {
		m = requestMessage(r, request)
	} else if m, err = operationMessage(r, request); err != nil {
		return m, err
	}
	if m.Text == "" {
		return m, operation.UnreadableError{Seq: r.Seq}
	}
	s.live.Use(func(g *generation) {
		// Another domain's request has no page here.
		if r.ApprovalID != "" && g.approvals != nil && !g.catalog.LeavesOut(r.Tool) {
			m.Link = g.approvals.Link(r.ApprovalID)
		}
	})
	return m, nil
}

func requestMessage(r chain.Record, request approval.Notice) notify.Message {
	var approver, approvals, expires string
	if who := approval.ApproverOf(r); who != nil {
		approver = cmp.Or(who.Email, who.Subject)
	}
	if request.Needs > 1 {
		approvals = fmt.Sprintf("%d of %d", request.Approvals, request.Needs)
	}
	status := approval.Status(r.Status)
	if status == approval.Pending || status == approval.PartlyApproved {
		expires = request.Expires.UTC().Format(time.RFC3339)
	}
	if status == approval.Pending {
		r.Reason = "" // It is the summary.
	}
	m := requestNews[status]
	m.Fields = []notify.Field{
		{Name: "summary", Value: request.Summary},
		{Name: "tool", Value: r.Tool},
		{Name: "caller", Value: cmp.Or(r.Caller.Email, r.Caller.Subject)},
		{Name: "approver", Value: approver},
		{Name: "approvals", Value: approvals},
		{Name: "code", Value: r.Code},
		{Name: "reason", Value: r.Reason},
		{Name: "approval_id", Value: r.ApprovalID},
		{Name: "expires_at", Value: expires},
	}
	return m
}

func operationMessage(r chain.Record, request approval.Notice) (notify.Message, error) {
	n, err := operation.NoticeOf(r)
	caller := r.Caller.Subject
	if n.Kind == operation.ApprovedSucceeded || n.Kind == operation.ApprovedFailed {
		caller = cmp.Or(r.Caller.Email, caller) // As in the request's other notices.
	}
	return notify.Message{Type: string(n.Kind), Text: operationNews[n.Kind], Fields: []notify.Field{
		{Name: "summary", Value: request.Summary},
		{Name: "operation_id", Value: r.OperationID},
		{Name: "tool", Value: r.Tool},
		{Name: "caller", Value: caller},
		{Name: "status", Value: string(n.Status)},
		{Name: "step", Value: n.Step},
		{Name: "reason", Value: r.Reason},
		{Name: "operator", Value: n.Operator},
		{Name: "approval_id", Value: r.ApprovalID},
	}}, err
}
