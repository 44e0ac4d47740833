package pages

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// form is what a person sent, shown again with why it was not taken.
type form struct{ Choice, Reason, Problem string }

// LongestReason bounds the form's field.
func (form) LongestReason() int { return approval.LongestReason }

const (
	// outcomePatience is how long Approve waits, so that the next page nearly always has the outcome.
	outcomePatience = 2 * time.Second
	refreshSeconds  = "2"
	// A write may be held up for hours, and its requester needs time to press Withdraw.
	heldUpRefreshSeconds = "15"
)

func (p *Pages) showRequest(v *visit) error {
	view, err := p.request(v)
	if err != nil {
		return err
	}
	if view.State() == heldUp {
		v.w.Header().Set("Refresh", heldUpRefreshSeconds)
	} else if view.IsUnderWay() {
		v.w.Header().Set("Refresh", refreshSeconds)
	}
	return p.renderRequest(v, http.StatusOK, view)
}

func (p *Pages) request(v *visit) (view requestView, err error) {
	ctx, id := v.r.Context(), chi.URLParam(v.r, "id")
	view.Request, err = p.queue.Get(ctx, id, v.person)
	if view.Outline = errors.Is(err, approval.ErrNotFound) && v.isOperator; view.Outline {
		view.Request, err = p.queue.Outline(ctx, id)
		view.Barred = "You are not among those who may decide this request."
	}
	if err == nil && view.OperationID != "" {
		err = p.learnWrite(ctx, &view)
	}
	if err == nil && !view.MayDecide() {
		view.Next, err = p.queue.Next(ctx, v.person)
	}
	return view, p.explainMissing(err)
}

func (p *Pages) learnWrite(ctx context.Context, r *requestView) error {
	view, err := p.chain.View(ctx)
	if err != nil {
		return err
	}
	record, err := operation.Standing(ctx, view, r.OperationID)
	if record == nil {
		return err
	}
	r.Write, err = operation.Summarize(*record)
	r.Outcome = r.Write.Status // It may have moved on, and the page must agree with itself.
	return err
}

func (p *Pages) renderRequest(v *visit, status int, view requestView) error {
	return p.render(v, status, "request", frame{Title: "Request for " + view.Tool, Tab: "queue", Content: view})
}

func (p *Pages) decide(v *visit) (err error) {
	ctx, id, sent := v.r.Context(), chi.URLParam(v.r, "id"), form{Choice: v.field("decision"), Reason: v.field("reason")}
	switch sent.Choice {
	case "approve":
		if err = p.queue.Decide(ctx, id, v.person, true, sent.Reason); err == nil {
			p.awaitOutcome(ctx, id)
		}
	case "deny":
		err = p.queue.Decide(ctx, id, v.person, false, sent.Reason)
	case "withdraw":
		err = p.queue.Withdraw(ctx, id, v.person)
	default:
		return badForm()
	}
	if refusal, ok := errors.AsType[approval.Refusal](err); ok {
		return p.showRefused(v, sent, refusal)
	}
	if err != nil {
		return p.explainMissing(err)
	}
	return p.redirect(v, "/requests/"+url.PathEscape(id))
}

// awaitOutcome leaves any error to the page that follows, since the decision is recorded.
func (p *Pages) awaitOutcome(ctx context.Context, id string) {
	until := time.Now().Add(outcomePatience)
	for backoff := 5 * time.Millisecond; time.Now().Before(until); backoff = min(2*backoff, 200*time.Millisecond) {
		r, err := p.queue.Outline(ctx, id)
		if err != nil || !(requestView{Request: r}).IsUnderWay() || !wait.For(ctx, backoff) {
			return
		}
	}
}

func (p *Pages) showRefused(v *visit, sent form, refusal approval.Refusal) error {
	view, err := p.request(v)
	if err != nil {
		return err
	}
	sent.Problem = refusal.Error()
	own := slices.ContainsFunc(view.Decisions, func(d approval.Decision) bool { return v.is(d.By) })
	if n := len(view.Decisions); n > 0 && !own && sent.Choice != "withdraw" && view.Status != approval.Pending {
		if last := view.Decisions[n-1]; !last.Approved {
			sent.Problem = nameOf(last.By) + " denied it before you."
		} else if n >= view.Needs {
			sent.Problem = nameOf(last.By) + " approved it before you."
		}
	}
	view.Form = sent
	return p.renderRequest(v, http.StatusConflict, view)
}

func (p *Pages) explainMissing(err error) error {
	if errors.Is(err, approval.ErrNotFound) {
		return refuse(http.StatusNotFound, "No such request", "Either the link is not whole, or you are not among those who may decide this request.").then("See your queue", p.link("/"))
	}
	return err
}
