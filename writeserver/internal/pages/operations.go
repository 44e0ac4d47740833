package pages

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

type openView struct{ Unknown, Running []operation.Summary }

func (p *Pages) showUnknown(v *visit) error {
	open, err := p.journal.Open(v.r.Context())
	if err != nil {
		return err
	}
	var view openView
	for _, s := range open {
		if operation.Status(s.Record.Status) == operation.Unknown {
			view.Unknown = append(view.Unknown, s)
		} else {
			view.Running = append(view.Running, s)
		}
	}
	return p.render(v, http.StatusOK, "unknown", frame{Title: "Unknown outcomes", Tab: "unknown", Content: view})
}

type operationView struct {
	// Summary is the last of History.
	operation.Summary
	History []operation.Summary
	Form    form
	// Approval is the request that let it run, if it needed one.
	Approval *approval.Request
}

// MayStillBeSent is true until a look at the backend can be final.
func (o operationView) MayStillBeSent() bool { return time.Now().Before(o.Deadline) }

func (p *Pages) showOperation(v *visit) error { return p.renderOperation(v, http.StatusOK, form{}) }

func (p *Pages) history(v *visit, id string) ([]operation.Summary, error) {
	history, err := operation.Trail(v.r.Context(), p.chain, id)
	if errors.Is(err, operation.ErrNoSuchOperation) {
		return nil, refuse(http.StatusNotFound, "No such operation", "The chain holds no write with this id.").then("See the trail", p.link("/audit"))
	}
	return history, err
}

func (p *Pages) renderOperation(v *visit, status int, sent form) error {
	history, err := p.history(v, chi.URLParam(v.r, "id"))
	if err != nil {
		return err
	}
	view := operationView{Summary: history[len(history)-1], History: history, Form: sent}
	if id := approval.SpentBy(history[0].Record); id != "" {
		r, err := p.queue.Outline(v.r.Context(), id)
		if err == nil {
			view.Approval = &r
		} else if !errors.Is(err, approval.ErrNotFound) { // It may have been pruned.
			return err
		}
	}
	tab := "audit"
	if status := operation.Status(view.Record.Status); status == operation.Unknown || status == operation.Running {
		tab = "unknown"
	}
	return p.render(v, status, "operation", frame{Title: "Operation " + view.Record.OperationID, Tab: tab, Content: view})
}

func (p *Pages) settle(v *visit) error {
	id, sent := chi.URLParam(v.r, "id"), form{Choice: v.field("outcome"), Reason: strings.TrimSpace(v.field("reason"))}
	switch to := operation.Status(sent.Choice); {
	case to != operation.Succeeded && to != operation.Failed:
		sent.Problem = "Choose whether the write took effect."
	case sent.Reason == "":
		sent.Problem = "Say what you found at the backend."
	case utf8.RuneCountInString(sent.Reason) > sent.LongestReason():
		sent.Problem = fmt.Sprintf("The reason is over %d characters. Shorten it.", sent.LongestReason())
	default:
		seen, _ := strconv.ParseInt(v.field("seen"), 10, 64) // Without it, a write that may be resent is refused.
		err := p.journal.Resolve(v.r.Context(), operation.Decision{OperationID: id, Status: to, Reason: sent.Reason, Operator: recorded(v.person), Seen: seen})
		if err != nil {
			if sent.Problem, err = p.whyNotSettled(v, id, to, err); err != nil {
				return err
			}
		}
		if sent.Problem == "" {
			return p.redirect(v, "/operations/"+url.PathEscape(id))
		}
	}
	return p.renderOperation(v, http.StatusConflict, sent)
}

// whyNotSettled is empty if the person's finding stands after all, as it does after a double click.
func (p *Pages) whyNotSettled(v *visit, id string, to operation.Status, cause error) (string, error) {
	history, err := p.history(v, id)
	if err != nil {
		return "", err
	}
	switch last := history[len(history)-1]; {
	case last.Operator == nil && errors.Is(cause, chain.ErrUncertain):
		return "", cause
	case last.Operator == nil:
		return cause.Error(), nil
	case !v.is(*last.Operator):
		return fmt.Sprintf("%s settled it before you, as %s.", nameOf(*last.Operator), last.Record.Status), nil
	case last.Record.Status != string(to):
		return fmt.Sprintf("You have already settled it as %s.", last.Record.Status), nil
	default:
		return "", nil
	}
}
