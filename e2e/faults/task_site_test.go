package faults_test

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
)

//go:embed testdata/tasks.yaml
var taskTools string

// effectsOf lists each tool's effects in their order.
var effectsOf = map[string][]string{
	"depot_book": {"row", "hold", "ship"}, "depot_pay": {"row", "ship"}, "depot_mix": {"row", "note", "ship"}, "depot_sign": {"row", "signature", "ship"},
}

// exchangedToken is what the API gives for the caller's own.
const exchangedToken = "the-token-for-the-depot"

// task is one call, however often it is sent. Its trace is also its item and its key.
type task struct{ tool, trace, story string }

// arrival is an effect or an undo, as its backend logged it.
type arrival struct {
	step    string
	at      time.Time
	refused bool
}

// taskSite is two replicas that take their faults from one folder, and an API that never deduplicates.
type taskSite struct {
	*faults.Cluster
	t               *testing.T
	faultDir, token string
	tasks           []task

	mu       sync.Mutex
	arrivals map[string][]arrival
	// refusals holds the steps that the API refuses, by item.
	refusals map[string][]string
}

func newTaskSite(t *testing.T) *taskSite {
	t.Helper()
	s := &taskSite{t: t, faultDir: t.TempDir(), arrivals: map[string][]arrival{}, refusals: map[string][]string{}}
	api := httptest.NewServer(s)
	t.Cleanup(api.Close)
	s.Cluster = faults.New(t, faults.Options{
		Backends: []faults.Backend{faults.Postgres, faults.MySQL, faults.MCP}, Lease: 2 * faults.DefaultLease, Include: taskTools,
		Env: []string{"depot_url=" + api.URL, "token_url=" + api.URL + "/token", "token_secret=the-clients-secret"},
	})
	s.token = s.Write.Token(t, harness.Identity{Subject: "agent", Scopes: []string{"depot:book", "depot:pay", "depot:mix", "depot:sign"}})
	s.Replicas()[0].Kill(t) // It has a folder of its own.
	s.replenish()
	return s
}

func (s *taskSite) replenish() {
	for len(s.Replicas()) < 2 {
		s.Start(s.t, "POSTERN_FAULT_DIR="+s.faultDir)
	}
}

func (s *taskSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/token" && r.FormValue("subject_token") == s.token {
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}`, exchangedToken)
		return
	}
	item, step, _ := strings.Cut(strings.ReplaceAll(r.URL.Path[1:], "_", " "), "/")
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodGet {
		if slices.Contains(applied(s.arrivals[item]), step) {
			w.WriteHeader(http.StatusNoContent)
		} else {
			http.NotFound(w, r)
		}
		return
	}
	if ticket := r.URL.Query().Get("ticket"); step == "ship" && ticket != item {
		s.t.Errorf("%s was shipped with the ticket %q", item, ticket)
	}
	if got := r.Header.Get("Authorization"); strings.HasSuffix(step, "signature") != (got == "Bearer "+exchangedToken) {
		s.t.Errorf("%s came with the authorization %q", step, got)
	}
	refused := slices.Contains(s.refusals[item], step)
	s.arrivals[item] = append(s.arrivals[item], arrival{step, time.Now(), refused})
	if refused {
		w.WriteHeader(http.StatusConflict)
	}
	fmt.Fprintf(w, `{"ticket":%q}`, item)
}

func (s *taskSite) refuse(k task, steps ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[k.trace] = steps
}

// send gives the call to the older replica and the newer one by turns. It returns the status or the error's code.
func (s *taskSite) send(k task) (code string, answer harness.JSON) {
	client := harness.Client{
		URL: s.Replicas()[len(s.tasks)%2].URL, Token: s.token, Header: http.Header{"Traceparent": {"00-" + k.trace + "-0000000000000001-00"}},
	}
	reply := client.Call(k.tool, harness.JSONf(`{"item":%q,"idempotency_key":%[1]q}`, k.trace))
	if reply.Err != nil {
		return faults.NoAnswer, ""
	}
	answer = harness.JSON(reply.Body.Get("result.content.0.text").Text())
	return cmp.Or(answer.Get("status").Text(), reply.Code(), string(reply.Body)), answer
}

func (s *taskSite) wantAnswer(k task, want string) harness.JSON {
	s.t.Helper()
	code, answer := s.send(k)
	if code != want {
		s.t.Fatalf("%s: got %s %s, want %s", k.story, code, answer, want)
	}
	return answer
}

func (s *taskSite) operate(args ...string) harness.Exit {
	return s.Postern(s.t, slices.Concat([]string{"ops"}, args, []string{"--by", "on-call", "--reason", "I read the backends' logs"})...)
}

// undo does not wait for the end, since the replica that takes it up may be meant to die.
func (s *taskSite) undo(operation string) {
	s.t.Helper()
	if exit := s.operate("undo", operation, "--wait", "0s"); !strings.Contains(exit.Output(), "The undo is recorded.") {
		s.t.Fatal(exit.Output())
	}
}

// backendLogs merges what the backends got, by item and in the order of their one clock.
func (s *taskSite) backendLogs() map[string][]arrival {
	logs := map[string][]arrival{}
	for _, e := range s.Effects(s.t) {
		logs[e.Item] = append(logs[e.Item], arrival{step: strings.ReplaceAll(e.Account, "_", " "), at: e.End})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for item, arrivals := range s.arrivals {
		logs[item] = append(logs[item], arrivals...)
	}
	for _, log := range logs {
		slices.SortFunc(log, func(a, b arrival) int { return a.at.Compare(b.at) })
	}
	return logs
}

func applied(log []arrival) (steps []string) {
	for _, a := range log {
		if !a.refused {
			steps = append(steps, a.step)
		}
	}
	return steps
}

// taskRecord is a record that sets a task's status.
type taskRecord struct {
	Event, Step, Status string
	Seq                 int64
	Time                time.Time
	Operation           string `json:"operation_id"`
	Trace               string `json:"trace_id"`
}

type taskTrail []taskRecord

func (trail taskTrail) last() taskRecord {
	if len(trail) == 0 {
		return taskRecord{Status: "not_executed"}
	}
	return trail[len(trail)-1]
}

// trails reads the chain, by trace. It leaves out the claims that were closed before any intent.
func (s *taskSite) trails() map[string]taskTrail {
	trails := map[string]taskTrail{}
	for line := range strings.Lines(s.Postern(s.t, "audit", "export").Succeeded(s.t)) {
		var r taskRecord
		harness.Must(s.t, json.Unmarshal([]byte(line), &r))
		if slices.Contains([]string{"intent", "outcome", "resolved", "undo"}, r.Event) && (r.Step != "" || r.Status != "not_executed") {
			trails[r.Trace] = append(trails[r.Trace], r)
		}
	}
	return trails
}
