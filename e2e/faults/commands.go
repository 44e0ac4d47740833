package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

func (c *Cluster) asOperator(t testing.TB, args ...string) harness.Exit {
	t.Helper()
	return c.Postern(t, append(args, "--by", "on-call", "--reason", "I read the logs")...)
}

// Resolve settles an unknown operation or step, or closes a partly done task, if it still stands as it was listed.
func (c *Cluster) Resolve(t testing.TB, o OpenOperation, as string) harness.Exit {
	t.Helper()
	return c.asOperator(t, "ops", "resolve", o.ID, "--as", as, "--seen", fmt.Sprint(o.Seq))
}

// Undo reports whether the undo of a task was recorded. It does not wait, since the replica that takes it up may be meant to die.
func (c *Cluster) Undo(t testing.TB, operation string, flags ...string) bool {
	t.Helper()
	return strings.Contains(c.asOperator(t, append([]string{"ops", "undo", operation, "--wait", "0s"}, flags...)...).Output(), "The undo is recorded.")
}

// Pause is an operator's pause and its resume.
type Pause struct {
	// Kind is the command's flag: caller, tool, service or all.
	Kind, Name string
	// Asked is before the pause, and Lifted after the resume.
	Asked, Lifted time.Time
}

func (p Pause) covers(call Call) bool {
	switch p.Kind {
	case "caller":
		return p.Name == call.Caller
	case "tool":
		return p.Name == call.Backend.Tool()
	case "service":
		return slices.Contains(call.Backend.services(), Backend(p.Name))
	default:
		return true
	}
}

// Pause keeps some calls paused while a function runs. Pauses may not overlap.
func (c *Cluster) Pause(t testing.TB, kind, name string, meanwhile func()) {
	t.Helper()
	p, flag := Pause{Kind: kind, Name: name, Asked: time.Now()}, strings.TrimSuffix("--"+kind+"="+name, "=")
	c.asOperator(t, "ops", "pause", flag).Succeeded(t)
	meanwhile()
	c.asOperator(t, "ops", "resume", flag).Succeeded(t)
	p.Lifted = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses = append(c.pauses, p)
}

// Erasure is one run of `postern audit erase`.
type Erasure struct {
	Customer string
	// Through numbers the customer's newest record before it began.
	Through int64
	Ended   time.Time

	// These are its report.
	Records         int
	OpenOperations  []string `json:"open_operations"`
	WaitingRequests []string `json:"waiting_requests"`
}

// Erase erases a customer from an AuditStore.
func (c *Cluster) Erase(t testing.TB, customer string) Erasure {
	t.Helper()
	e, about := Erasure{Customer: customer}, "--about=customer="+customer
	if newest := c.Postern(t, "audit", "search", about, "--json", "--limit", "1").Succeeded(t); newest != "" {
		var r Record
		harness.Must(t, json.Unmarshal([]byte(newest), &r))
		e.Through = r.Seq
	}
	// It exits with 1 if it had to leave something.
	exit := c.asOperator(t, "audit", "erase", about, "--json", "--store", strings.Replace(c.options.Audit, "_audit@", "_prune@", 1))
	if err := json.Unmarshal([]byte(exit.Stdout), &e); err != nil || (exit.Status == 0) != (len(e.OpenOperations)+len(e.WaitingRequests) == 0) {
		t.Fatalf("erasing %s: %+v", customer, exit)
	}
	e.Ended = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erasures = append(c.erasures, e)
	return e
}
