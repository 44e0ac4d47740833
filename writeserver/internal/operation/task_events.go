package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
)

// move is an event of a task as a whole, and not the end of one attempt. It is
// for the record that its sender saw, so of any number who race, one makes it.
type move struct {
	ending
	seen int64
}

func (e move) allows(o *Operation, _ time.Time) bool { return o.record.Seq == e.seen }

// begun is the intent of an attempt after the first.
type begun struct {
	move
	sending
	stage     *catalog.Tool
	id, owner string
	// by is the call that takes up a task which was partly done, if one does. The intent binds its key.
	by *Attempt
}

func (begun) source() source { return byGoingOn }

func (e begun) amend(o *Operation) {
	r, s, t := &o.record, &o.state, o.state.Task.retried()
	t.At, _ = t.next()
	t.Undoing, t.Sent, t.Owner = t.Back, r.Time, e.owner
	*t.current() = attempt{ID: e.id, Status: Running}
	s.Task, s.Deadline, s.Resends = t, r.Time.Add(e.stage.Timeout), 0
	s.settleAs(e.stage)
	r.Event, r.Step, r.Credential = chain.Intent, t.stepName(), e.stage.Effect.Name
	if e.by != nil {
		r.Marks = append(r.Marks, e.by.key().marks(keyMark)...)
	}
}

// checkKey refuses a key that another call has taken since the look-up. No claim in Redis keeps the two apart.
func (e begun) checkKey(ctx context.Context, view chain.View, intent *chain.Record) error {
	if e.by == nil {
		return nil
	}
	holder, err := e.by.keyHolder(ctx, view, intent.Time)
	if holder != nil && holder.ID() != intent.OperationID {
		return errNotPermitted
	}
	return err
}

// stopped leaves a task to a person, or to its caller.
type stopped struct{ move }

func (stopped) source() source { return byGoingOn }

func (e stopped) amend(o *Operation) { o.state.Task.Stopped = Stop(e.reason) }

// undoAsked is an operator's word to take a write back.
type undoAsked struct {
	move
	operator chain.Caller
}

func (undoAsked) source() source { return byUndo }

func (e undoAsked) amend(o *Operation) {
	o.record.Event, o.state.Operator, o.state.Task = chain.Undo, &e.operator, o.state.Task.turnedBack()
}

func (t *task) turnedBack() *task {
	back := *t
	back.Back, back.Owner = true, ""
	return back.retried()
}

// closed is an operator's word that they have finished a task by hand, or undone it.
type closed struct {
	move
	operator chain.Caller
}

func (closed) source() source { return byClosing }

func (e closed) amend(o *Operation) { o.record.Event, o.state.Operator = chain.Resolved, &e.operator }

// advance applies an event to a task. then is the task as the event's sender saw it.
func (o *Operation) advance(then *task, e event) {
	r, s := &o.record, &o.state
	s.Task, r.Step = s.Task.clone(), ""
	if !e.source().movesTask() {
		wasOpen := s.Task.statusOf(then).open()
		s.Task.end(then, e)
		r.Step = then.stepName()
		if end := e.end(); wasOpen && end.kept != nil {
			r.Brief = end.kept
			delete(r.Parts, chain.BriefPart)
		} else if end.status.hadNoEffect() && !then.Undoing {
			r.Marks = append(r.Marks, failureMark+o.ID())
		}
	}
	if e.amend(o); e.source() != byClosing {
		r.Status = string(s.Task.status())
	}
	if o.isBetween() && r.Step != "" {
		r.Status = stepEnded + string(cmp.Or(s.Task.attemptAt(then.At, then.Undoing).Status, NotExecuted))
	}
	if o.Status() != Succeeded {
		r.Result = nil
	}
	// That a step was skipped is an error only if they all were.
	if report, _ := e.(reported); report.skipped && !then.Undoing && o.Status() != Failed {
		r.Code, r.Reason = "", ""
	}
}

// errLocked refuses to undo a write while another may be at the same thing.
var errLocked = errors.New("another write holds one of its locks, or write.secret is being rotated; try again once that is over")

// reopen indexes a task that was over as an open one again, under its locks. A late result must be recorded even without them.
func (j *Journal) reopen(ctx context.Context, view chain.View, o *Operation, needsLocks bool) error {
	r, s := &o.record, &o.state
	held, _, err := anyHeld(ctx, view, Marked(lockMark, s.Locks))
	if err != nil {
		return err
	}
	if s.secrets, err = j.liveSecrets(ctx, view, r.Time, *s, time.Duration(s.KeepSeconds)*time.Second); err != nil {
		return err
	}
	// Under another secret the same lock has another mark.
	if len(s.Locks) > 0 && (held || len(s.Secrets) > 1) {
		if s.Locks = nil; needsLocks {
			return errLocked
		}
	}
	recent, older, err := recentUnder(ctx, view, s.digests())
	older.Beside = idsOf(recent)
	s.siblings = older
	r.Marks = slices.Concat(r.Marks, []string{secretsMark}, Marked(lockMark, s.Locks), Marked(callMark, s.digests()))
	return err
}
