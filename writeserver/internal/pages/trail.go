package pages

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const recordsPerPage = 50

type trailView struct {
	Query                   url.Values
	Tools, Events, Statuses []string
	AboutNames              []string
	Records                 []entry
	// Newest and Older are links, or empty.
	Newest, Older string
	Verification  verification
	// Charted is set if the page has a chart. Chart is then nil if it could not be counted in time.
	Charted bool
	Chart   *chart
}

func (p *Pages) showTrail(v *visit) error {
	ctx, query := v.r.Context(), v.r.URL.Query()
	filter, err := p.filterOf(query)
	if err != nil {
		return err
	}
	view := trailView{
		Query:      query,
		AboutNames: p.aboutNames(),
		Tools:      slices.Sorted(maps.Keys(p.queue.Tools)),
		Events:     including(query.Get("event"), "intent", "outcome", "resolved", "undo", "approval", "refused", "replayed", "pause", "catalog", "signed_out", "notified", "heartbeat", "checkpoint"),
		Statuses:   including(query.Get("status"), "succeeded", "failed", "not_executed", "unknown", "partly_done", "undone", "running", "refused", "pending", "partly_approved", "approved", "denied", "withdrawn", "not_run"),
	}
	if view.Records, err = p.search(ctx, filter); err != nil {
		return err
	}
	if filter.BeforeSeq > 0 {
		view.Newest = p.trailLink(query, 0)
	}
	if len(view.Records) > recordsPerPage {
		view.Records = view.Records[:recordsPerPage]
		view.Older = p.trailLink(query, view.Records[recordsPerPage-1].Seq)
	}
	// Counting reads two weeks of records, so it is left out where the chart would not be of what is listed.
	if view.Charted = filter == (chain.Filter{Caller: filter.Caller, Tool: filter.Tool, Limit: filter.Limit}); view.Charted {
		view.Chart = p.chart(ctx, filter)
	}
	view.Verification = p.verifier.status(ctx)
	return p.render(v, http.StatusOK, "audit", frame{Title: "Audit trail", Tab: "audit", Content: view})
}

// including lets a list of choices show the filter in force, whatever it is.
func including(chosen string, choices ...string) []string {
	if chosen == "" || slices.Contains(choices, chosen) {
		return choices
	}
	return append(choices, chosen)
}

func (p *Pages) search(ctx context.Context, filter chain.Filter) (entries []entry, err error) {
	// No column says that a request has since been decided, so the queue is asked.
	var pending []int64
	if filter.Status == string(approval.Pending) {
		if pending, err = p.queue.PendingSeqs(ctx); len(pending) == 0 {
			return nil, err
		}
		filter.AfterSeq, filter.Limit = slices.Min(pending)-1, 0
	}
	for record, err := range p.chain.SearchParts(ctx, filter, chain.CallerPart, chain.ArgumentsPart, chain.AboutPart, chain.PreviewPart, chain.ResultPart, chain.ReasonPart) {
		if err != nil {
			return nil, err
		}
		if pending != nil && !slices.Contains(pending, record.Seq) {
			continue
		}
		decider, paused := deciderOf(record), pausedIn(record)
		record.Arguments, record.State = operation.Listed(record.Arguments), nil
		if entries = append(entries, entry{record, decider, paused}); len(entries) > recordsPerPage {
			break
		}
	}
	return entries, nil
}

// entry is a record, with the person who decided it, if one did.
type entry struct {
	chain.Record
	Decider *chain.Caller
	// Paused is what a pause is of.
	Paused string
}

func deciderOf(record chain.Record) *chain.Caller {
	switch record.Event {
	case chain.Approval:
		return approval.ApproverOf(record)
	case chain.Resolved, chain.Undo:
		summary, _ := operation.Summarize(record) // A state that cannot be read names nobody.
		return summary.Operator
	case chain.Pause:
		_, by, _ := pause.ChangeIn(record)
		return by
	default:
		return nil
	}
}

// pausedIn is empty but for a record about a pause.
func pausedIn(record chain.Record) string {
	if record.Event != chain.Pause {
		return ""
	}
	of, _, err := pause.ChangeIn(record)
	if err != nil {
		return ""
	}
	return of.String()
}

func (p *Pages) trailLink(query url.Values, before int64) string {
	query = maps.Clone(query)
	if query.Del("before"); before > 0 {
		query.Set("before", strconv.FormatInt(before, 10))
	}
	return strings.TrimSuffix(p.link("/audit?")+query.Encode(), "?")
}

// filterOf asks for one record more than a page, to learn whether another follows.
func (p *Pages) filterOf(query url.Values) (f chain.Filter, err error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f = chain.Filter{
		Caller: get("caller"), Tool: get("tool"), Status: get("status"), Event: chain.Event(get("event")),
		Client: get("client"), Code: get("code"), OperationID: get("operation"), Current: get("status") != "", Limit: recordsPerPage + 1,
	}
	if f.About, err = p.aboutOf(query.Get("about")); err != nil {
		return f, err
	}
	if f.Since, err = dayOf(get("from"), 0); err != nil {
		return f, err
	}
	if f.Until, err = dayOf(get("to"), 1); err != nil {
		return f, err
	}
	f.BeforeSeq, err = seqOf(query, "before")
	return f, err
}

// seqOf is 0 if the query has no such parameter.
func seqOf(query url.Values, name string) (int64, error) {
	text := strings.TrimSpace(query.Get(name))
	seq, err := strconv.ParseInt(text, 10, 64)
	if text != "" && (err != nil || seq < 1) {
		return 0, badFilter("“" + name + "” must be a record's number.")
	}
	return seq, nil
}

// dayOf returns the start of a day in UTC, or of one some days after it.
func dayOf(text string, daysAfter int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return time.Time{}, badFilter("Write each date as year, month and day: 2026-01-31.")
	}
	return day.AddDate(0, 0, daysAfter), nil
}

func badFilter(text string) error {
	return refuse(http.StatusBadRequest, "The filter cannot be read", text)
}
