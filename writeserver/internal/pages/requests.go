package pages

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
)

// form is what a person sent, shown again with why it was not taken.
type form struct{ Choice, Reason, Problem string }

// LongestReason bounds the form's field.
func (form) LongestReason() int { return approval.LongestReason }

type queueView struct{ Yours, Others []approval.Request }

func (p *Pages) showQueue(v *visit) error {
	waiting, err := p.queue.Waiting(v.r.Context(), v.person)
	if err != nil {
		return err
	}
	var view queueView
	for _, r := range waiting {
		if r.Barred == "" {
			view.Yours = append(view.Yours, r)
		} else {
			view.Others = append(view.Others, r)
		}
	}
	return p.render(v, http.StatusOK, "queue", frame{Title: "Approvals", Tab: "queue", Content: view})
}

type requestView struct {
	approval.Request
	Form form
}

// Hides reports whether the request holds characters that had to be made visible.
func (r requestView) Hides() bool {
	in := r.Input
	return legible.Hides(r.Summary) || nodeOf(in.Arguments).Hides() || nodeOf(in.Proof).Hides() || nodeOf(in.Preview).Hides()
}

func (p *Pages) showRequest(v *visit) error { return p.renderRequest(v, http.StatusOK, form{}) }

func (p *Pages) renderRequest(v *visit, status int, sent form) error {
	r, err := p.queue.Get(v.r.Context(), chi.URLParam(v.r, "id"), v.person)
	if err != nil {
		return p.explainMissing(err)
	}
	return p.render(v, status, "request", frame{Title: "Request for " + r.Tool, Tab: "queue", Content: requestView{r, sent}})
}

func (p *Pages) decide(v *visit) error {
	id, sent := chi.URLParam(v.r, "id"), form{Choice: v.field("decision"), Reason: v.field("reason")}
	if sent.Choice != "approve" && sent.Choice != "deny" {
		return badForm()
	}
	err := p.queue.Decide(v.r.Context(), id, v.person, sent.Choice == "approve", sent.Reason)
	if refusal, ok := errors.AsType[approval.Refusal](err); ok {
		sent.Problem = refusal.Error()
		return p.renderRequest(v, http.StatusConflict, sent)
	}
	if err != nil {
		return p.explainMissing(err)
	}
	return p.redirect(v, "/requests/"+url.PathEscape(id))
}

func (p *Pages) explainMissing(err error) error {
	if errors.Is(err, approval.ErrNotFound) {
		return refuse(http.StatusNotFound, "No such request", "Either the link is not whole, or you are not among those who may decide this request.").then("See your queue", p.link("/"))
	}
	return err
}
