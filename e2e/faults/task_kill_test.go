package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// attemptPoints are those that each effect and each undo of a task passes. Claimed is just before its intent.
var attemptPoints = []faults.Point{faults.Claimed, faults.IntentRecorded, faults.EffectBegins, faults.StepsRun, faults.Dispatched, faults.OutcomeRecorded}

// course is a way for a task to go if nothing dies.
type course struct {
	name    string
	backend faults.Backend
	refused []string
	// before is what has taken effect when the attempts begin, which are those that it is killed in.
	before, attempts []string
	// prepare, if set, sends the task's first call and brings it that far. It returns what sets the attempts off.
	prepare func(s *taskSite, k task, first faults.Call) (start func())
}

var callersCourses = []course{
	{name: "finishing", backend: faults.Book, attempts: []string{"row", "hold", "ship"}},
	{name: "undoing itself", backend: faults.Book, refused: []string{"ship"}, attempts: []string{"row", "hold", "ship", "undo hold", "undo row"}},
	{name: "failing to undo itself", backend: faults.Book, refused: []string{"ship", "undo hold"}, before: []string{"row", "hold"}, attempts: []string{"undo hold"}},
	{name: "stopping halfway", backend: faults.Pay, refused: []string{"ship"}, attempts: []string{"row", "ship"}},
	{name: "going on by the same call", backend: faults.Pay, before: []string{"row"}, attempts: []string{"ship"},
		prepare: func(s *taskSite, k task, first faults.Call) func() {
			s.Refuse(first, "ship")
			s.wantAnswer(task{first, k.story}, "partly_done")
			s.Refuse(first)
			return func() { s.wantAnswer(k, faults.NoAnswer) }
		}},
}

// In operatorsCourse the replica that dies has taken the task up in its recovery.
var operatorsCourse = course{
	name: "being undone by an operator", backend: faults.Book, before: []string{"row", "hold", "ship"}, attempts: []string{"undo ship", "undo hold", "undo row"},
	prepare: func(s *taskSite, k task, first faults.Call) func() {
		operation := s.wantAnswer(task{first, k.story}, faults.Succeeded).Operation
		return func() { s.undo(operation) }
	},
}

// taskKill is one point of one attempt of a course.
type taskKill struct {
	course
	step  string
	point faults.Point
	// These are set once it has fired.
	task task
	at   time.Time
}

func killsIn(courses ...course) (kills []taskKill) {
	for _, point := range attemptPoints {
		for _, c := range courses {
			for _, step := range c.attempts {
				kills = append(kills, taskKill{course: c, step: step, point: point})
			}
		}
	}
	return kills
}

// Kills follow one another within a lease, so they also cut into the recovery of earlier tasks.
func TestKillsAtEachPointOfATask(t *testing.T) {
	t.Parallel()
	s, kills := newTaskSite(t), killsIn(operatorsCourse)
	for cycle := killsIn(callersCourses...); len(kills) < 200; {
		kills = append(kills, cycle[:min(len(cycle), 200-len(kills))]...)
	}
	endings, ways := s.endure(kills)
	for _, status := range []string{"succeeded", "undone", "partly_done", "unknown", "failed", "not_executed"} {
		wantCount(t, "tasks were left "+status, endings[status], 1)
	}
	for _, way := range []string{"settled as succeeded", "settled as failed", "finished by the same call", "undone by an operator"} {
		wantCount(t, "tasks were "+way, ways[way], 1)
	}
}

func TestKillsInATaskAcrossMySQLMCPAndHTTP(t *testing.T) {
	t.Parallel()
	endings, _ := newTaskSite(t).endure(killsIn(
		course{name: "undoing itself", backend: faults.Mix, refused: []string{"ship"}, attempts: []string{"row", "note", "ship", "undo note", "undo row"}},
		course{name: "finishing", backend: faults.Mix, before: []string{"row", "note"}, attempts: []string{"ship"}},
	))
	for _, status := range []string{"succeeded", "undone"} {
		wantCount(t, "tasks were left "+status, endings[status], 1)
	}
}

func TestAfterAKillAStepWaitsForTheCallersToken(t *testing.T) {
	t.Parallel()
	s := newTaskSite(t)
	forward := taskKill{course: course{name: "finishing", backend: faults.Sign}, step: "row", point: faults.OutcomeRecorded}
	back := taskKill{course: course{name: "undoing itself", backend: faults.Sign, refused: []string{"ship"}}, step: "ship", point: faults.OutcomeRecorded}
	want := func(k task, status string, steps ...string) {
		t.Helper()
		if got := s.awaitRest()[k.Item]; got.status() != status || !slices.Equal(stepsOf(got.effects), steps) {
			t.Fatalf("%s: got %+v, want %s and %q", k.story, got, status, steps)
		}
	}
	s.kill(&forward)
	s.kill(&back)
	want(forward.task, "partly_done", "row")
	want(back.task, "partly_done", "row", "signature")
	wantText(t, s.Postern(t, "ops", "list", "--json").Succeeded(t), "needs the caller's own token")

	s.wantAnswer(forward.task, faults.Succeeded)
	s.wantAnswer(back.task, "rejected").Text.Want(t, "error.details.undone", `["row","signature"]`)
	want(forward.task, "succeeded", "row", "signature", "ship")
	want(back.task, "undone", "row", "signature", "undo signature", "undo row")
}

// endure makes the kills, and follows each task to its end. It counts how recovery left them, and how they were followed on.
func (s *taskSite) endure(kills []taskKill) (left, ways map[string]int) {
	t := s.t
	for i := range kills {
		s.kill(&kills[i])
	}

	all := s.awaitRest()
	for _, kill := range kills {
		kill.wantAtItsPoint(t, all[kill.task.Item])
	}
	left, ways = all.endings(), map[string]int{}

	for _, k := range s.tasks {
		s.Refuse(k.Call)
	}
	// The longest way is an unknown step, then a lost reply and so an undo.
	for round := 0; all.endings()["unknown"]+all.endings()["partly_done"] > 0; round++ {
		if round == 4 {
			t.Fatalf("the tasks do not end: %v", all.endings())
		}
		for _, k := range s.tasks {
			ways[s.followOn(k, all[k.Item].open)]++
		}
		all = s.awaitRest()
	}

	// The same call now runs only where nothing had happened.
	for _, k := range s.tasks {
		if status := all[k.Item].status(); status == "undone" {
			s.wantAnswer(k, "undone")
		} else {
			s.wantAnswer(k, faults.Succeeded).Text.Want(t, "deduplicated", harness.JSONf("%t", status == "succeeded"))
		}
	}
	if endings := s.awaitRest().endings(); endings["succeeded"]+endings["undone"] != len(kills) {
		t.Errorf("in the end the tasks are %v", endings)
	}
	s.Verify(t).Succeeded(t)
	return left, ways
}

// kill takes a new task to the point, and replaces the replica that dies there.
func (s *taskSite) kill(kill *taskKill) {
	t := s.t
	k := task{faults.NewCall(kill.backend), fmt.Sprintf("%s, killed in %s at %s", kill.name, kill.step, kill.point)}
	s.tasks = append(s.tasks, k)
	s.Refuse(k.Call, kill.refused...)
	first := k.Call
	first.Trace = faults.NewTrace()
	start := func() { s.wantAnswer(task{first, k.story}, faults.NoAnswer) }
	if kill.prepare != nil {
		start = kill.prepare(s, k, first)
	}
	point, replicas := fmt.Sprintf("%s-%s-%s", first.Trace, kill.step, kill.point), s.Replicas()
	harness.Must(t, os.WriteFile(filepath.Join(s.faultDir, "kill-"+point), nil, 0o600))
	start()
	dead := func(r *faults.Replica) bool { return r.Exited() }
	testbed.Eventually(t, "a death: "+k.story, func() bool { return slices.ContainsFunc(replicas, dead) })
	victim := replicas[slices.IndexFunc(replicas, dead)]
	micros, err := strconv.ParseInt(victim.AwaitLog(t, "a fault fired", point).Get("micros").Text(), 10, 64)
	if err != nil || victim.Wait(t) != -1 {
		t.Fatalf("%s: the replica did not die of its signal", k.story)
	}
	kill.task, kill.at = k, time.UnixMicro(micros)
	s.replenish()
}

// wantAtItsPoint sees that the backends and the chain had come just as far as the point when the replica died.
func (kill taskKill) wantAtItsPoint(t *testing.T, now standing) {
	t.Helper()
	reached := func(p faults.Point) bool {
		return slices.Index(attemptPoints, kill.point) >= slices.Index(attemptPoints, p)
	}
	sent := slices.Index(kill.attempts, kill.step)
	if reached(faults.Dispatched) || (reached(faults.StepsRun) && !strings.HasSuffix(kill.step, "row")) {
		sent++
	}
	want := slices.DeleteFunc(slices.Concat(kill.before, kill.attempts[:sent]), func(step string) bool { return slices.Contains(kill.refused, step) })
	if got := stepsOf(slices.DeleteFunc(slices.Clone(now.effects), func(e faults.Effect) bool { return e.End.After(kill.at) })); !slices.Equal(got, want) {
		t.Errorf("%s: the backends then had %q, want %q", kill.task.story, got, want)
	}
	last := slices.DeleteFunc(slices.Clone(now.trail), func(r faults.Record) bool { return r.Time.After(kill.at) }).Last()
	if (last.Event == "intent") != (reached(faults.IntentRecorded) && !reached(faults.OutcomeRecorded)) || (reached(faults.IntentRecorded) && last.Step != kill.step) {
		t.Errorf("%s: its last record then was %+v", kill.task.story, last)
	}
}

// followOn does for an open task what its caller and an operator would, and names that.
func (s *taskSite) followOn(k task, o faults.OpenOperation) (way string) {
	s.t.Helper()
	switch o.Status {
	case "unknown":
		s.wantAnswer(k, "outcome_unknown")
		time.Sleep(time.Until(o.Deadline))
		s.Resolve(s.t, o, s.Finding(o)).Succeeded(s.t)
		return "settled as " + s.Finding(o)
	case "partly_done":
		if s.send(k).Code == faults.Succeeded {
			return "finished by the same call"
		}
		s.undo(o.ID)
		return "undone by an operator"
	default:
		return ""
	}
}
