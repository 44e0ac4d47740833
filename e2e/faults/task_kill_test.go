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
	name, tool string
	refused    []string
	// before is what has taken effect when the attempts begin, which are those that it is killed in.
	before, attempts []string
	// prepare, if set, brings it that far. It returns what sets the attempts off.
	prepare func(*taskSite, task) (start func())
}

var callersCourses = []course{
	{name: "finishing", tool: "depot_book", attempts: []string{"row", "hold", "ship"}},
	{name: "undoing itself", tool: "depot_book", refused: []string{"ship"}, attempts: []string{"row", "hold", "ship", "undo hold", "undo row"}},
	{name: "failing to undo itself", tool: "depot_book", refused: []string{"ship", "undo hold"}, before: []string{"row", "hold"}, attempts: []string{"undo hold"}},
	{name: "stopping halfway", tool: "depot_pay", refused: []string{"ship"}, attempts: []string{"row", "ship"}},
	{name: "going on by the same call", tool: "depot_pay", before: []string{"row"}, attempts: []string{"ship"},
		prepare: func(s *taskSite, k task) func() {
			s.refuse(k, "ship")
			s.wantAnswer(k, "partly_done")
			s.refuse(k)
			return func() { s.wantAnswer(k, faults.NoAnswer) }
		}},
}

// In operatorsCourse the replica that dies has taken the task up in its recovery.
var operatorsCourse = course{
	name: "being undone by an operator", tool: "depot_book", before: []string{"row", "hold", "ship"}, attempts: []string{"undo ship", "undo hold", "undo row"},
	prepare: func(s *taskSite, k task) func() {
		operation := s.wantAnswer(k, faults.Succeeded).Get("operation_id").Text()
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
		course{name: "undoing itself", tool: "depot_mix", refused: []string{"ship"}, attempts: []string{"row", "note", "ship", "undo note", "undo row"}},
		course{name: "finishing", tool: "depot_mix", before: []string{"row", "note"}, attempts: []string{"ship"}},
	))
	for _, status := range []string{"succeeded", "undone"} {
		wantCount(t, "tasks were left "+status, endings[status], 1)
	}
}

func TestAfterAKillAStepWaitsForTheCallersToken(t *testing.T) {
	t.Parallel()
	s := newTaskSite(t)
	forward := taskKill{course: course{name: "finishing", tool: "depot_sign"}, step: "row", point: faults.OutcomeRecorded}
	back := taskKill{course: course{name: "undoing itself", tool: "depot_sign", refused: []string{"ship"}}, step: "ship", point: faults.OutcomeRecorded}
	want := func(status map[task]string, got map[task][]string) {
		t.Helper()
		trails, logs := s.awaitRest()
		s.check(trails, logs)
		for _, k := range s.tasks {
			if last := trails[k.trace].last(); last.Status != status[k] || !slices.Equal(applied(logs[k.trace]), got[k]) {
				t.Fatalf("%s: it is %s and the backends got %v, want %s and %q", k.story, last.Status, logs[k.trace], status[k], got[k])
			}
		}
	}
	s.kill(&forward)
	s.kill(&back)
	want(map[task]string{forward.task: "partly_done", back.task: "partly_done"}, map[task][]string{forward.task: {"row"}, back.task: {"row", "signature"}})
	wantText(t, s.Postern(t, "ops", "list", "--json").Succeeded(t), "needs the caller's own token")

	s.wantAnswer(forward.task, faults.Succeeded)
	s.wantAnswer(back.task, "rejected").Want(t, "error.details.undone", `["row","signature"]`)
	want(map[task]string{forward.task: "succeeded", back.task: "undone"},
		map[task][]string{forward.task: {"row", "signature", "ship"}, back.task: {"row", "signature", "undo signature", "undo row"}})
}

// endure makes the kills, and follows each task to its end. It counts how recovery left them, and how they were followed on.
func (s *taskSite) endure(kills []taskKill) (left, ways map[string]int) {
	t := s.t
	for i := range kills {
		s.kill(&kills[i])
	}

	trails, logs := s.awaitRest()
	for _, kill := range kills {
		kill.wantAtItsPoint(t, trails[kill.task.trace], logs[kill.task.trace])
	}
	endings := s.check(trails, logs)
	left, ways = endings, map[string]int{}

	for _, k := range s.tasks {
		s.refuse(k)
	}
	// The longest way is an unknown step, then a lost reply and so an undo.
	for round := 0; endings["unknown"]+endings["partly_done"] > 0; round++ {
		if round == 4 {
			t.Fatalf("the tasks do not end: %v", endings)
		}
		for _, k := range s.tasks {
			ways[s.followOn(k, trails[k.trace].last(), applied(logs[k.trace]))]++
		}
		trails, logs = s.awaitRest()
		endings = s.check(trails, logs)
	}

	// The same call now runs only where nothing had happened.
	for _, k := range s.tasks {
		if status := trails[k.trace].last().Status; status == "undone" {
			s.wantAnswer(k, "undone")
		} else {
			s.wantAnswer(k, faults.Succeeded).Want(t, "deduplicated", harness.JSONf("%t", status == "succeeded"))
		}
	}
	if endings = s.check(s.awaitRest()); endings["succeeded"]+endings["undone"] != len(kills) {
		t.Errorf("in the end the tasks are %v", endings)
	}
	s.Verify(t).Succeeded(t)
	return left, ways
}

// kill takes a new task to the point, and replaces the replica that dies there.
func (s *taskSite) kill(kill *taskKill) {
	t := s.t
	k := task{kill.tool, faults.NewTrace(), fmt.Sprintf("%s, killed in %s at %s", kill.name, kill.step, kill.point)}
	s.tasks = append(s.tasks, k)
	s.refuse(k, kill.refused...)
	start := func() { s.wantAnswer(k, faults.NoAnswer) }
	if kill.prepare != nil {
		start = kill.prepare(s, k)
	}
	point, replicas := fmt.Sprintf("%s-%s-%s", k.trace, kill.step, kill.point), s.Replicas()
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
func (kill taskKill) wantAtItsPoint(t *testing.T, trail taskTrail, log []arrival) {
	t.Helper()
	reached := func(p faults.Point) bool {
		return slices.Index(attemptPoints, kill.point) >= slices.Index(attemptPoints, p)
	}
	sent := slices.Index(kill.attempts, kill.step)
	if reached(faults.Dispatched) || (reached(faults.StepsRun) && !strings.HasSuffix(kill.step, "row")) {
		sent++
	}
	want := slices.DeleteFunc(slices.Concat(kill.before, kill.attempts[:sent]), func(step string) bool { return slices.Contains(kill.refused, step) })
	if got := applied(slices.DeleteFunc(slices.Clone(log), func(a arrival) bool { return a.at.After(kill.at) })); !slices.Equal(got, want) {
		t.Errorf("%s: the backends then had %q, want %q", kill.task.story, got, want)
	}
	last := slices.DeleteFunc(slices.Clone(trail), func(r taskRecord) bool { return r.Time.After(kill.at) }).last()
	if (last.Event == "intent") != (reached(faults.IntentRecorded) && !reached(faults.OutcomeRecorded)) || (reached(faults.IntentRecorded) && last.Step != kill.step) {
		t.Errorf("%s: its last record then was %+v", kill.task.story, last)
	}
}

// awaitRest waits until recovery has done all that it can.
func (s *taskSite) awaitRest() (trails map[string]taskTrail, logs map[string][]arrival) {
	s.t.Helper()
	for began := time.Now(); ; time.Sleep(300 * time.Millisecond) {
		trails, logs = s.trails(), s.backendLogs()
		moving := slices.IndexFunc(s.tasks, func(k task) bool {
			last := trails[k.trace].last()
			isFound := strings.HasSuffix(last.Step, "hold") && slices.Contains(applied(logs[k.trace]), last.Step)
			return last.Status == "running" || strings.HasPrefix(last.Status, "step_") || (last.Status == "unknown" && (isFound || strings.HasSuffix(last.Step, "row")))
		})
		if moving < 0 {
			return trails, logs
		}
		if k := s.tasks[moving]; time.Since(began) > testbed.Patience {
			s.t.Fatalf("%s: it never goes on: %+v", k.story, trails[k.trace])
		}
	}
}

// check holds each task to what its backends got, and counts the tasks by status.
func (s *taskSite) check(trails map[string]taskTrail, logs map[string][]arrival) map[string]int {
	s.t.Helper()
	endings, steps := map[string]int{}, map[string][]harness.JSON{}
	for _, o := range harness.JSON(s.Postern(s.t, "ops", "list", "--json").Succeeded(s.t)).Get("operations").List() {
		steps[o.Get("operation_id").Text()] = o.Get("steps").List()
	}
	for _, k := range s.tasks {
		trail, log := trails[k.trace], logs[k.trace]
		endings[trail.last().Status]++
		if fault := untruth(effectsOf[k.tool], trail, steps[trail.last().Operation], log); fault != "" {
			s.t.Errorf("%s: %s\nthe backends: %v\nthe chain: %+v", k.story, fault, log, trail)
		}
	}
	return endings
}

// untruth says which promise a task at rest breaks, if any. steps is how operators are told that an open one stands.
func untruth(effects []string, trail taskTrail, steps []harness.JSON, log []arrival) string {
	got := applied(log)
	done := 0
	for done < min(len(got), len(effects)) && got[done] == effects[done] {
		done++
	}
	stand := done
	for _, step := range got[done:] {
		if stand--; stand < 0 || step != "undo "+effects[stand] {
			return step + " happened twice or out of order"
		}
	}

	used := map[int64]bool{}
	for _, a := range log {
		last := slices.DeleteFunc(slices.Clone(trail), func(r taskRecord) bool { return r.Event != "intent" || r.Time.After(a.at) }).last()
		if last.Step != a.step || used[last.Seq] {
			return a.step + " was sent without an intent of its own"
		}
		used[last.Seq] = true
	}

	status := trail.last().Status
	isTrue := map[string]bool{
		"succeeded": stand == len(effects), "undone": done > 0 && stand == 0, "failed": done == 0, "not_executed": done == 0,
		"partly_done": stand > 0 && len(steps) == len(effects), "unknown": len(steps) == len(effects),
	}
	if !isTrue[status] {
		return "it is not " + status
	}
	for i, step := range steps {
		possible := []string{"pending", "failed", "not_executed", "unknown"}
		if i < stand {
			possible = []string{"succeeded", "unknown", "undo_failed", "undo_unknown"}
		} else if i < done {
			possible = []string{"undone", "undo_unknown"}
		}
		if !slices.Contains(possible, step.Get("status").Text()) {
			return "operators are told " + string(step)
		}
	}
	return ""
}

// followOn does for an open task what its caller and an operator would, and names that.
func (s *taskSite) followOn(k task, last taskRecord, got []string) (way string) {
	s.t.Helper()
	switch last.Status {
	case "unknown":
		s.wantAnswer(k, "outcome_unknown")
		as := map[bool]string{true: "succeeded", false: "failed"}[slices.Contains(got, last.Step)]
		var exit harness.Exit
		testbed.Eventually(s.t, "the deadline of "+k.story, func() bool {
			exit = s.operate("resolve", last.Operation, "--as", as, "--seen", fmt.Sprint(last.Seq))
			return !strings.Contains(exit.Output(), "may still be sent")
		})
		exit.Succeeded(s.t)
		return "settled as " + as
	case "partly_done":
		if code, _ := s.send(k); code == faults.Succeeded {
			return "finished by the same call"
		}
		s.undo(last.Operation)
		return "undone by an operator"
	default:
		return ""
	}
}

func TestTheTaskCheckerFindsEachUntruth(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ intents, got, status, want string }{
		{"a,b,undo b,undo a", "a,b,undo b,undo a", "undone", ""},
		{"a,a,b", "a,a,b", "succeeded", "a happened twice or out of order"},
		{"b,a", "b,a", "succeeded", "b happened twice or out of order"},
		{"a,b,undo a,undo b", "a,b,undo a,undo b", "undone", "undo a happened twice or out of order"},
		{"a,undo a,b", "a,undo a,b", "succeeded", "b happened twice or out of order"},
		{"a", "a,b", "succeeded", "b was sent without an intent of its own"},
		{"a,b", "a", "succeeded", "it is not succeeded"},
		{"a,b", "a", "failed", "it is not failed"},
		{"a,undo a", "a", "undone", "it is not undone"},
	} {
		var trail taskTrail
		var log []arrival
		for i, step := range strings.Split(c.intents, ",") {
			trail = append(trail, taskRecord{Event: "intent", Step: step, Status: c.status, Seq: int64(i), Time: time.Unix(int64(i), 0)})
		}
		for i, step := range strings.Split(c.got, ",") {
			log = append(log, arrival{step: step, at: time.Unix(int64(i), 1)})
		}
		if got := untruth([]string{"a", "b"}, trail, nil, log); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
