package conformance

import (
	"bytes"
	_ "embed"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

//go:embed testdata/write.yaml
var writeServices string

var provider = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider { return harness.StartProvider(t) })

func startWrite(t *testing.T) string {
	url, _ := deployWrite(t)
	return url
}

// deployWrite starts postern-write, and returns the URL of a proxy that signs in for its client.
// A person approves each task once it has been polled, but for those that the suite wants to take a minute.
func deployWrite(t *testing.T) (string, *harness.Database) {
	pages, settings := provider(t).PagesSettings(t)
	settings["write.tasks"] = true
	db := harness.NewDatabase(t, harness.SQLite, "CREATE TABLE effects (label TEXT NOT NULL)")
	d := harness.Deploy(t, harness.Options{Services: writeServices, Database: db, Provider: provider(t), Settings: settings})
	proxy, path := signingIn(t, d.Write, "test:write")
	person := signIn(t, pages, "finance-1")

	var due sync.Map // the link of each task that is still to be approved
	link := regexp.MustCompile(regexp.QuoteMeta(pages) + `/requests/\w+`)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(request))
		reply := &copied{ResponseWriter: w}
		proxy.ServeHTTP(reply, r)
		found := link.FindString(reply.body.String())
		switch method := r.Header.Get("Mcp-Method"); {
		case found == "":
		case method == "tools/call" && !bytes.Contains(request, []byte(`"seconds":60`)):
			due.Store(found, true)
		case method == "tasks/get" && due.CompareAndDelete(found, true):
			if err := person.approve(found); err != nil {
				t.Error(err)
			}
		}
	}) + path, db
}

type copied struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (c *copied) Write(p []byte) (int, error) {
	c.body.Write(p)
	return c.ResponseWriter.Write(p)
}

func (c *copied) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func TestTheTypeScriptClientFollowsATask(t *testing.T) {
	t.Parallel()
	url, db := deployWrite(t)
	call := func(name string, arguments harness.JSON) harness.Call {
		return harness.Call{Name: name, Arguments: arguments}
	}
	got := harness.FollowTasks(t, url,
		harness.TaskCall{Call: call("greet", `{"name":"Ada"}`)},
		harness.TaskCall{Call: call("slow_compute", `{"seconds":1,"label":"approved"}`)},
		harness.TaskCall{Call: call("failing_job", `{}`)},
		harness.TaskCall{Call: call("slow_compute", `{"seconds":60,"label":"cancelled"}`), Cancel: true},
	)
	for i, want := range [][]string{nil, {"working", "completed"}, {"working", "completed"}, {"cancelled"}} {
		if !slices.Equal(got[i].Statuses, want) {
			t.Errorf("call %d went through %q, want %q", i, got[i].Statuses, want)
		}
	}
	got[1].Result.Want(t, "structuredContent.status", `"succeeded"`)
	got[1].Result.Want(t, "structuredContent.result.label", `"approved1"`)
	got[2].Result.Want(t, "isError", `true`)
	db.Want(t, "SELECT group_concat(label) FROM effects", "Ada,approved1")
}
