package trial

import (
	"cmp"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/server"
)

const (
	apiPath      = "/api"
	upstreamPath = "/mcp"
)

// standIn is an HTTP API and an MCP server on loopback that answer with a
// call's `replies`. The real clients reach it, so a reply means what it would
// in production, down to whether a write's outcome is known.
type standIn struct {
	tools  []string
	origin string
	server *http.Server

	mu sync.Mutex
	// upstreamTools is the set of names that it lists as an MCP server.
	upstreamTools map[string]bool
	replies       []catalog.Reply
	unanswered    string
}

func startStandIn(tools []string) (*standIn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &standIn{tools: tools, origin: "http://" + listener.Addr().String(), upstreamTools: map[string]bool{}}
	s.server = server.HTTP(s)
	go func() { _ = s.server.Serve(listener) }() // If it stops, calls fail.
	return s, nil
}

func (s *standIn) close() { _ = s.server.Close() }

// takeOver turns the requests of one of its tools to the stand-in, under no secret.
func (s *standIn) takeOver(t *catalog.Tool) {
	if !slices.Contains(s.tools, t.Name) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Recovery would take replies in the background, by a look-up or a resend.
	t.NeverSettle()
	replaced := map[*catalog.Credential]*catalog.Credential{}
	for _, step := range t.AllSteps() {
		named := step.Credential
		if named == nil || !named.Service.Backend.Remote {
			continue
		}
		if call, isMCP := step.Request.(*mcpspec.Request); isMCP {
			call.Pin, s.upstreamTools[call.Tool] = "", true
		}
		replaced[named] = cmp.Or(replaced[named], s.credentialFor(named))
		if step.Credential = replaced[named]; step.Effect != nil {
			step.Effect.Credential = step.Credential
		}
	}
}

func (s *standIn) credentialFor(named *catalog.Credential) *catalog.Credential {
	path := apiPath
	if named.Service.Type == catalog.Upstream {
		path = upstreamPath
	}
	service := &catalog.Service{Name: named.Service.Name, Type: named.Service.Type, Backend: named.Service.Backend}
	return &catalog.Credential{Service: service, Name: named.Name, Login: &httpspec.Login{URL: setting.Literal(s.origin+path, setting.Origin{})}}
}

// give sets the replies to the next call's requests.
func (s *standIn) give(replies []catalog.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies, s.unanswered = replies, ""
}

// leftovers returns the replies that are left, and the first request that found none.
func (s *standIn) leftovers() (unused []catalog.Reply, unanswered string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replies, s.unanswered
}

func (s *standIn) next(request string) catalog.Reply {
	if len(s.replies) == 0 {
		s.unanswered = cmp.Or(s.unanswered, request)
		return catalog.Reply{Status: http.StatusNotImplemented}
	}
	reply := s.replies[0]
	s.replies = s.replies[1:]
	return reply
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body) // The client has gone, if it fails.
	reply := s.answer(r, request)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if reply.IsJSON {
		w.Header().Set("Content-Type", "application/json")
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body)
}

func (s *standIn) answer(r *http.Request, request []byte) catalog.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.URL.Path == upstreamPath {
		return s.answerAsUpstream(request)
	}
	return s.next(r.Method + " " + strings.TrimPrefix(r.URL.RequestURI(), apiPath))
}
