package faults_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// task is one call, however often it is sent.
type task struct {
	faults.Call
	story string
}

// taskSite is two replicas that take their faults from one folder.
type taskSite struct {
	*faults.Cluster
	t        *testing.T
	faultDir string
	tasks    []task
}

func newTaskSite(t *testing.T) *taskSite {
	t.Helper()
	s := &taskSite{t: t, faultDir: t.TempDir(), Cluster: faults.New(t, faults.Options{
		Backends: []faults.Backend{faults.Postgres, faults.MySQL, faults.MCP, faults.Book, faults.Pay, faults.Mix, faults.Sign}, Lease: 2 * faults.DefaultLease,
	})}
	s.Replicas()[0].Kill(t) // It has a folder of its own.
	s.replenish()
	return s
}

func (s *taskSite) replenish() {
	for len(s.Replicas()) < 2 {
		s.Start(s.t, "POSTERN_FAULT_DIR="+s.faultDir)
	}
}

// send gives the call to the older replica and the newer one by turns.
func (s *taskSite) send(k task) faults.Answer { return s.Replicas()[len(s.tasks)%2].Send(k.Call) }

func (s *taskSite) wantAnswer(k task, want string) faults.Answer {
	s.t.Helper()
	a := s.send(k)
	if a.Code != want {
		s.t.Fatalf("%s: want %s: %s", k.story, want, a)
	}
	return a
}

func (s *taskSite) undo(operation string) {
	s.t.Helper()
	if !s.Undo(s.t, operation) {
		s.t.Fatalf("the undo of %s was refused", operation)
	}
}

// standing is a task's effects, and its newest operation that came as far as an intent.
type standing struct {
	effects []faults.Effect
	trail   faults.Trail
	open    faults.OpenOperation
}

func (s standing) status() string { return cmp.Or(s.trail.Status(), "not_executed") }

// standings are by item.
type standings map[string]standing

func (all standings) endings() map[string]int {
	counts := map[string]int{}
	for _, s := range all {
		counts[s.status()]++
	}
	return counts
}

// awaitRest waits until recovery has done all that it can, and then checks the history.
func (s *taskSite) awaitRest() standings {
	s.t.Helper()
	isMoving := func(o faults.OpenOperation) bool {
		return o.Status == "running" || (o.Status == "unknown" && s.Finding(o) == "")
	}
	for began := time.Now(); slices.ContainsFunc(s.Open(s.t), isMoving); time.Sleep(300 * time.Millisecond) {
		if time.Since(began) > testbed.Patience {
			s.t.Fatalf("some of these never go on: %+v", s.Open(s.t))
		}
	}
	h := s.History(s.t)
	h.WantNoViolation(s.t)

	all, itemOf := standings{}, map[string]string{}
	for _, a := range h.Answers {
		all[a.Call.Item], itemOf[a.Trace] = standing{}, a.Call.Item
	}
	for id, trail := range h.Operations {
		if item := itemOf[trail[0].Trace]; trail.Has("running") && trail.Last().Seq > all[item].trail.Last().Seq {
			now := standing{trail: trail, effects: slices.DeleteFunc(slices.Clone(h.Effects), func(e faults.Effect) bool { return e.Item != item })}
			if at := slices.IndexFunc(h.Open, func(o faults.OpenOperation) bool { return o.ID == id }); at >= 0 {
				now.open = h.Open[at]
			}
			all[item] = now
		}
	}
	return all
}

func stepsOf(effects []faults.Effect) (steps []string) {
	for _, e := range effects {
		steps = append(steps, e.Step)
	}
	return steps
}
