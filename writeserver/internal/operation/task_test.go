package operation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
)

// Random events, from senders that saw any earlier state, against a backend that counts what was begun.
func TestATaskKeepsItsOrder(t *testing.T) {
	seen := map[Status]int{}
	for seed := range uint64(3000) {
		d := rand.New(rand.NewPCG(seed, 1))
		of := &catalog.Tool{}
		for i := range 1 + d.IntN(4) {
			stage := &catalog.Tool{Effect: &catalog.Effect{Credential: &catalog.Credential{Service: &catalog.Service{}}}, Stage: &catalog.Stage{Name: fmt.Sprint(i)}}
			if of.Stages = append(of.Stages, stage); d.IntN(4) > 0 {
				stage.Stage.Undo = stage
			}
		}
		history := []*Operation{{record: chain.Record{Status: string(Running)}, state: state{Task: newTask(of, "first")}}}
		// ended has how each attempt truly ended, and stands which effects stand.
		ended, stands, undoing := map[string]Status{}, make([]bool, len(of.Stages)), false
		for range 60 {
			now, then := history[len(history)-1], history[max(0, len(history)-1-d.IntN(2)*d.IntN(5))]
			task, saw := then.state.Task, move{ending{status: Running}, then.record.Seq}
			var e event
			switch id := task.current().ID; {
			case then.isBetween(), then.Status() == PartlyDone && task.callMayGoOn(of) && d.IntN(2) == 0:
				stage, _ := task.retried().nextIn(of, true)
				e = begun{move: saw, stage: stage, id: fmt.Sprint(len(history))}
			case then.hasUndoLeft():
				e = undoAsked{move: saw}
			case task.current().Status.open():
				if ended[id] == "" {
					if ended[id] = []Status{Succeeded, Succeeded, Failed}[d.IntN(3)]; ended[id] == Succeeded {
						stands[task.At] = !task.Undoing
					}
				}
				truth := ending{status: ended[id], kept: []byte{1}}
				e = []event{reported{ending: truth}, proved{ending: truth}, orphaned{ending{status: Unknown}}}[d.IntN(3)]
			}
			if e == nil || !permits(e, now, then, time.Time{}) {
				continue
			}
			next := &Operation{record: chain.Record{Seq: now.record.Seq + 1, Status: string(e.end().status)}, state: now.state}
			next.advance(task, e)
			history, task = append(history, next), next.state.Task
			seen[next.Status()]++

			isTrue := map[Status]bool{
				Running: true, Unknown: true, Succeeded: !slices.Contains(stands, false), PartlyDone: slices.Contains(stands, true),
				Undone: undoing && !slices.Contains(stands, true), Failed: !undoing && !slices.Contains(stands, true),
			}[next.Status()]
			if _, begins := e.(begun); begins && task.Undoing {
				mayComeFirst := func(s step) bool { return s.stands() && s.Undoable }
				isTrue, undoing = stands[task.At] && !slices.ContainsFunc(task.Steps[task.At+1:], mayComeFirst), true
			} else if begins {
				isTrue = !undoing && slices.Index(stands, false) == task.At
			}
			if !isTrue {
				t.Fatalf("seed %d: a %T leaves it %s, as %+v, where %v stand", seed, e, next.Status(), task, stands)
			}
		}
	}
	for _, status := range []Status{Succeeded, Failed, Unknown, PartlyDone, Undone} {
		if seen[status] == 0 {
			t.Errorf("no task was ever %s", status)
		}
	}
}

func TestALateResultThatOverturnsAStepStopsTheTask(t *testing.T) {
	stage := &catalog.Tool{Effect: &catalog.Effect{Credential: &catalog.Credential{Service: &catalog.Service{}}}, Stage: &catalog.Stage{}}
	of := &catalog.Tool{Stages: []*catalog.Tool{stage, stage}}
	first := &Operation{record: chain.Record{Status: string(Running)}, state: state{Task: newTask(of, "first")}}
	o := first
	for _, e := range []event{orphaned{ending{status: Unknown}}, decided{ending: ending{status: Failed}}, reported{ending: ending{status: Succeeded}}} {
		if !permits(e, o, first, time.Now()) {
			t.Fatalf("a %T is not permitted once it is %s", e, o.Status())
		}
		o = &Operation{state: o.state}
		o.advance(first.state.Task, e)
	}
	if o.Status() != PartlyDone || o.stop() != Overturned || o.state.Task.callMayGoOn(of) {
		t.Errorf("it is %s, as %+v; want it left to an operator", o.Status(), o.state.Task)
	}
}

// The sign may be older than the effect, which a paused owner could then send after the steps that follow it.
func TestALookUpMovesATaskOnOnlyOnceItsEffectCannotBeSent(t *testing.T) {
	stage := &catalog.Tool{Stage: &catalog.Stage{}}
	deadline := time.Now()
	first := &Operation{state: state{Deadline: deadline, Task: newTask(&catalog.Tool{Stages: []*catalog.Tool{stage, stage}}, "first")}}
	o := &Operation{state: first.state}
	o.advance(first.state.Task, orphaned{ending{status: Unknown}})
	for _, late := range []time.Duration{-time.Second, time.Second} {
		if got := permits(sighted{ending{status: Succeeded}}, o, o, deadline.Add(late)); got != (late > 0) {
			t.Errorf("%s after the deadline, a look-up settles it: %t", late, got)
		}
	}
}

func TestProofOfAStepStopsATaskThatHasTurnedBack(t *testing.T) {
	stage := &catalog.Tool{Effect: &catalog.Effect{Credential: &catalog.Credential{Service: &catalog.Service{}}}, Stage: &catalog.Stage{}}
	stage.Stage.Undo = stage
	o := &Operation{record: chain.Record{Status: string(Running)}, state: state{Task: newTask(&catalog.Tool{Stages: []*catalog.Tool{stage, stage}}, "first")}}
	apply := func(seen *Operation, e event) {
		t.Helper()
		if !permits(e, o, seen, time.Now()) {
			t.Fatalf("a %T is not permitted once it is %s", e, o.Status())
		}
		o = &Operation{state: o.state}
		o.advance(seen.state.Task, e)
	}
	goOn, success := move{ending: ending{status: Running}}, ending{status: Succeeded}
	apply(o, reported{ending: success})
	apply(o, begun{move: goOn, stage: stage, id: "second"})
	apply(o, orphaned{ending{status: Unknown}})
	unknown := o
	apply(o, decided{ending: ending{status: Failed}})
	apply(o, begun{move: goOn, stage: stage, id: "undo"})
	apply(o, reported{ending: success})
	if apply(unknown, proved{ending: success}); o.Status() != PartlyDone || o.stop() != Overturned {
		t.Errorf("it is %s, as %+v; want it left to an operator", o.Status(), o.state.Task)
	}
}

func TestALateWordThatAStepWasSkippedIsNoEffect(t *testing.T) {
	stage := &catalog.Tool{Stage: &catalog.Stage{}}
	first := &Operation{record: chain.Record{Status: string(Running)}, state: state{Task: newTask(&catalog.Tool{Stages: []*catalog.Tool{stage, stage}}, "first")}}
	late := reported{ending: ending{status: Succeeded}, skipped: true}
	for _, settled := range []Status{Failed, Succeeded} {
		o := &Operation{state: first.state}
		o.advance(first.state.Task, orphaned{ending{status: Unknown}})
		o.advance(first.state.Task, decided{ending: ending{status: settled}})
		isNews := permits(late, o, first, time.Now())
		if isNews {
			o.advance(first.state.Task, late)
		}
		if isNews != (settled == Succeeded) || o.state.Task.Steps[0].happened() {
			t.Errorf("settled as %s, the skip is news: %t, and leaves %+v", settled, isNews, o.state.Task)
		}
	}
}
