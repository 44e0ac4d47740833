package writeserver_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// till is a write server whose catalog a test edits, in front of an API that never deduplicates.
type till struct {
	*site
	t       *testing.T
	server  *writeserver.Server
	catalog string
	changes atomic.Int32
	// then runs after each change is made, and before it is answered.
	then atomic.Pointer[func()]
}

func newTill(t *testing.T) *till {
	t.Helper()
	s := &till{t: t}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, `{"paid":true}`)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // Closing on unread bytes would reset the connection.
		n := s.changes.Add(1)
		if then := s.then.Load(); then != nil {
			(*then)()
		}
		_, _ = fmt.Fprintf(w, `{"change":%d}`, n)
	}))
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/till.yaml")
	must(t, err)
	s.catalog = strings.ReplaceAll(string(catalog), "API_URL", api.URL)
	s.site = newSite(t, s.catalog)
	s.WriteFile(t, "proof_key", strings.Repeat("k", 32))
	s.server = s.start(t)
	return s
}

// edit replaces each old text by the new one after it, and reloads.
func (s *till) edit(oldNew ...string) {
	s.t.Helper()
	edited := strings.NewReplacer(oldNew...).Replace(s.catalog)
	if edited == s.catalog {
		s.t.Fatalf("the edit %q changes nothing", oldNew)
	}
	s.catalog = edited
	s.WriteFile(s.t, "postern.yaml", edited)
	must(s.t, s.server.Reload(s.t.Context()))
}

func (s *till) loseReplies() { s.then.Store(new(func() { panic(http.ErrAbortHandler) })) }
func (s *till) mend()        { s.then.Store(nil) }

// hold keeps each change from being answered until the returned function is called.
func (s *till) hold() (release func()) {
	held := make(chan struct{})
	s.then.Store(new(func() { <-held }))
	release = sync.OnceFunc(func() { close(held) })
	s.t.Cleanup(release)
	return release
}

func (s *till) awaitChanges(want int32) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(want, " changes"), func() bool { return s.changes.Load() >= want })
}

func (s *till) wantChanges(want int32) {
	s.t.Helper()
	if got := s.changes.Load(); got != want {
		s.t.Fatalf("the API got %d changes, want %d", got, want)
	}
}

// bot is one service account, with a token that has the given claims and groups.
func bot(claims string, groups ...string) tool.Caller {
	return tool.Caller{
		Issuer: "https://login.example.com", Subject: "bot", Email: "bot@example.com", Groups: groups,
		Claims: []byte("{" + claims + "}"), Scopes: []string{"till:for_tenant", "till:tip", "till:ask"},
	}
}

// call takes the members of the arguments.
func (s *till) call(who tool.Caller, name, members string, a ...any) rig.Answer {
	return rig.Answer{Text: s.server.Call(s.t.Context(), tool.Call{Tool: name, Caller: who}, "{"+fmt.Sprintf(members, a...)+"}")}
}

func (s *till) begin(who tool.Caller, name, members string, a ...any) <-chan rig.Answer {
	answered := make(chan rig.Answer, 1)
	go func() { answered <- s.call(who, name, members, a...) }()
	return answered
}
