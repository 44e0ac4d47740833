package harness

import (
	"encoding/json"
	"strings"
	"testing"
)

// TaskCall is a call that may become a task, which is then cancelled or not.
type TaskCall struct {
	Call   Call `json:"call"`
	Cancel bool `json:"cancel"`
}

// Followed is how a call ended. Statuses are those that its polls showed, if it became a task.
type Followed struct {
	Statuses []string `json:"statuses"`
	Result   JSON     `json:"result"`
}

// FollowTasks has the official TypeScript client make the calls, and follow each task to its end. It sends no token.
func FollowTasks(t testing.TB, url string, calls ...TaskCall) (followed []Followed) {
	t.Helper()
	cmd := node(t, "tasks.ts")
	cmd.Stdin = strings.NewReader(encode(t, object{"url": url, "calls": calls}))
	Must(t, json.Unmarshal([]byte(Run(t, cmd).Succeeded(t)), &followed))
	return followed
}
