package pages

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

type openView struct{ Unknown, PartlyDone, Running []operation.Summary }

func (p *Pages) showUnknown(v *visit) error {
	open, err := p.journal.Open(v.r.Context())
	if err != nil {
		return err
	}
	records := make([]*chain.Record, len(open))
	for i := range open {
		records[i] = &open[i].Record
	}
	if err := p.chain.LoadAll(v.r.Context(), records, chain.CallerPart); err != nil {
		return err
	}
	var view openView
	for _, s := range open {
		switch s.Status {
		case operation.Unknown:
			view.Unknown = append(view.Unknown, s)
		case operation.PartlyDone:
			view.PartlyDone = append(view.PartlyDone, s)
		default:
			view.Running = append(view.Running, s)
		}
	}
	return p.render(v, http.StatusOK, "unknown", frame{Title: "Unfinished writes", Tab: "unknown", Content: view})
}

type operationView struct {
	// Summary is the last of History.
	operation.Summary
	History []operation.Summary
	Form    form
	// Held is set on a task that waits for a pause to be lifted.
	Held bool
	// Approval is the request that let it run, if it needed one.
	Approval *approval.Request
}

// MayStillBeSent is true until a look at the backend can be final.
func (o operationView) MayStillBeSent() bool { return time.Now().Before(o.Deadline) }

// Standing returns the steps whose effects stand, and that have an undo or that lack one.
func (o operationView) Standing(undoable bool) []operation.Step {
	return slices.DeleteFunc(slices.Clone(o.Steps), func(s operation.Step) bool { return !s.Stands() || s.Undoable != undoable })
}

func (p *Pages) showOperation(v *visit) error {
	history, err := p.history(v)
	if err != nil {
		return err
	}
	if history[len(history)-1].Status == operation.Running {
		v.w.Header().Set("Refresh", refreshSeconds)
	}
	return p.renderOperation(v, http.StatusOK, history, form{})
}

func (p *Pages) history(v *visit) ([]operation.Summary, error) {
	history, err := operation.Trail(v.r.Context(), p.chain, chi.URLParam(v.r, "id"))
	if errors.Is(err, operation.ErrNoSuchOperation) {
		return nil, refuse(http.StatusNotFound, "No such operation", "The chain holds no write with this id.").then("See the trail", p.link("/audit"))
	}
	return history, err
}

func (p *Pages) renderOperation(v *visit, status int, history []operation.Summary, sent form) error {
	view := operationView{Summary: history[len(history)-1], History: history, Form: sent}
	view.Held = p.journal.IsHeld(v.r.Context(), view.Record)
	if id := approval.SpentBy(history[0].Record); id != "" {
		r, err := p.queue.Outline(v.r.Context(), id)
		if err == nil {
			view.Approval = &r
		} else if !errors.Is(err, approval.ErrNotFound) { // It may have been pruned.
			return err
		}
	}
	tab := "audit"
	if view.Status == operation.Unknown || view.Status == operation.PartlyDone || view.Status == operation.Running {
		tab = "unknown"
	}
	return p.render(v, status, "operation", frame{Title: "Operation " + view.Record.OperationID, Tab: tab, Content: view})
}

// undoChoice is the Choice of the form that asks for an undo. The other form's is a status.
const undoChoice = "undo"

// operate takes each of the page's forms at the page's own address, to which a refusal can then lead back.
func (p *Pages) operate(v *visit) error {
	if v.field("outcome") == undoChoice {
		return p.undo(v)
	}
	return p.resolve(v)
}

// resolve takes the form that settles an unknown outcome, and the one that closes a task.
func (p *Pages) resolve(v *visit) error {
	sent := form{Choice: v.field("outcome"), Reason: strings.TrimSpace(v.field("reason"))}
	to := operation.Status(sent.Choice)
	switch {
	case to != operation.Succeeded && to != operation.Failed && to != operation.Undone:
		sent.Choice, sent.Problem = "", "Choose whether the write took effect."
	case sent.Reason == "":
		sent.Problem = "Say what you found at the backend."
	}
	return p.act(v, sent, func(id string, seen int64) error {
		return p.journal.Resolve(v.r.Context(), operation.Decision{OperationID: id, Status: to, Reason: sent.Reason, Operator: recorded(v.person), Seen: seen})
	})
}

func (p *Pages) undo(v *visit) error {
	sent := form{Choice: undoChoice, Reason: strings.TrimSpace(v.field("reason"))}
	if sent.Reason == "" {
		sent.Problem = "Say why it is to be undone."
	}
	return p.act(v, sent, func(id string, seen int64) error {
		return p.journal.UndoAsSeen(v.r.Context(), id, sent.Reason, recorded(v.person), seen)
	})
}

// act records an operator's word, unless their form has a problem. seen is the newest record that the form's page showed.
func (p *Pages) act(v *visit, sent form, record func(id string, seen int64) error) error {
	id := chi.URLParam(v.r, "id")
	seen, _ := strconv.ParseInt(v.field("seen"), 10, 64) // Without it, a write that may be resent is refused.
	if utf8.RuneCountInString(sent.Reason) > sent.LongestReason() {
		sent.Problem = fmt.Sprintf("The reason is over %d characters. Shorten it.", sent.LongestReason())
	}
	var refusal error
	if sent.Problem == "" {
		if refusal = record(id, seen); refusal == nil {
			return p.redirect(v, "/operations/"+url.PathEscape(id))
		}
	}
	history, err := p.history(v)
	if err != nil {
		return err
	}
	if refusal != nil {
		if sent.Problem, err = whyNotRecorded(v, history, seen, sent.Choice, refusal); err != nil {
			return err
		} else if sent.Problem == "" {
			return p.redirect(v, "/operations/"+url.PathEscape(id))
		}
	}
	// The form may now be about another step, or about the whole task.
	if last := history[len(history)-1]; last.Steps != nil && last.Record.Seq != seen {
		sent.Choice, sent.Reason = "", ""
	}
	return p.renderOperation(v, http.StatusConflict, history, sent)
}

// whyNotRecorded is empty if the person's word was recorded after all, as it is after a double click.
// A task may have moved on since, so it goes by the first word that came after the form's page.
func whyNotRecorded(v *visit, history []operation.Summary, seen int64, choice string, cause error) (string, error) {
	at := slices.IndexFunc(history, func(s operation.Summary) bool { return s.Record.Seq > seen && s.Operator != nil })
	switch {
	case at < 0 && errors.Is(cause, chain.ErrUncertain):
		return "", cause
	case at < 0:
		return cause.Error(), nil
	}
	first, word := history[at], wordIn(history[at])
	isOwn, subject := v.is(*first.Operator), cmp.Or(first.Record.Step, "it")
	switch {
	case isOwn && word == choice:
		return "", nil
	case isOwn && word == undoChoice:
		return "You have already asked for it to be undone.", nil
	case isOwn:
		return fmt.Sprintf("You have already settled %s as %s.", subject, word), nil
	case word == undoChoice:
		return nameOf(*first.Operator) + " asked for it to be undone before you.", nil
	default:
		return fmt.Sprintf("%s settled %s before you, as %s.", nameOf(*first.Operator), subject, word), nil
	}
}

// wordIn returns what an operator chose in their record.
func wordIn(s operation.Summary) string {
	if s.Record.Event == chain.Undo {
		return undoChoice
	}
	return cmp.Or(s.StepStatus(), string(s.Status))
}
