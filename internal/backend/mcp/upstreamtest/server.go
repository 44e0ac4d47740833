// Package upstreamtest is an MCP server over HTTP for tests, which says exactly
// what a test tells it to, however wrong.
package upstreamtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Era is how the server expects to be greeted.
type Era string

// The kinds of server.
const (
	Modern    Era = "2026"
	Sessions  Era = "2025 with sessions"
	Stateless Era = "2025 without sessions"
)

// Request is one JSON-RPC message that the server received.
type Request struct {
	Header http.Header `json:"-"`
	ID     jsontext.Value
	Method string
	// Refusal is set in a response, which has no Method, if it is an error.
	Refusal jsontext.Value `json:"error"`
	Params  struct {
		Name, Cursor string
		Arguments    jsontext.Value
		RequestID    jsontext.Value
	}
}

// Result returns the message that answers r.
func (r Request) Result(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, r.ID, result)
}

// Error returns the message that refuses r.
func (r Request) Error(code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, r.ID, code, message)
}

// Handler answers one method. The content type is already set to JSON.
type Handler func(w http.ResponseWriter, r Request)

// Answer returns a handler that gives the result.
func Answer(result string) Handler {
	return func(w http.ResponseWriter, r Request) { fmt.Fprint(w, r.Result(result)) }
}

// Refuse returns a handler that gives the status and a JSON-RPC error.
func Refuse(status, code int, message string) Handler {
	return func(w http.ResponseWriter, r Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, r.Error(code, message))
	}
}

// Echo answers a call with its arguments, as structured content.
func Echo(w http.ResponseWriter, r Request) {
	fmt.Fprint(w, r.Result(fmt.Sprintf(`{"content":[],"structuredContent":%s}`, r.Params.Arguments)))
}

// Drop closes the connection without a reply.
func Drop(http.ResponseWriter, Request) { panic(http.ErrAbortHandler) }

// Tools is the list that a server starts with: look only reads, and change does not say so.
const Tools = `{"tools":[
	{"name":"look","description":"Words of the upstream.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
	{"name":"change","inputSchema":{"type":"object"}}]}`

// Server lists Tools and echoes each call, until it is told otherwise.
type Server struct {
	URL string

	mu       sync.Mutex
	era      Era
	handlers map[string]Handler
	received []Request
	sessions []string
}

// Start starts a server on loopback, for as long as the test runs.
func Start(t testing.TB, era Era) *Server {
	s := &Server{era: era, handlers: map[string]Handler{"tools/list": Answer(Tools), "tools/call": Echo}}
	s.handlers[UnknownSession] = Refuse(http.StatusNotFound, -32001, "unknown session")
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// UnknownSession stands for any method that is sent in a session which the server does not know.
const UnknownSession = "(unknown session)"

// On sets the handler of a method. A GET and a DELETE count as methods of those names.
func (s *Server) On(method string, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[method] = h
}

// Received returns the messages of a method so far, refused ones too.
func (s *Server) Received(method string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(r Request) bool { return r.Method != method })
}

// ForgetSessions acts as a restart would.
func (s *Server) ForgetSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions = nil
}

func (s *Server) serve(w http.ResponseWriter, request *http.Request) {
	r := Request{Header: request.Header}
	if request.Method != http.MethodPost {
		r.Method = request.Method
	} else if json.UnmarshalRead(request.Body, &r, json.MatchCaseInsensitiveNames(true)) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	s.route(w.Header(), r)(w, r)
}

func (s *Server) route(header http.Header, r Request) Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, r)
	handler, set := s.handlers[r.Method]
	switch session := r.Header.Get("Mcp-Session-Id"); {
	case s.era == Sessions && r.Method != "initialize" && session == "":
		return Refuse(http.StatusBadRequest, -32000, "no session")
	case s.era == Sessions && r.Method != "initialize" && !slices.Contains(s.sessions, session):
		return s.handlers[UnknownSession]
	case set:
		return handler
	case s.era == Modern && r.Method == "server/discover":
		return Answer(`{"supportedVersions":["2026-07-28"]}`)
	case s.era != Modern && r.Method == "initialize":
		if s.era == Sessions {
			session = fmt.Sprintf("session-%d", len(s.received))
			s.sessions = append(s.sessions, session)
			header.Set("Mcp-Session-Id", session)
		}
		return Answer(`{"protocolVersion":"2025-11-25"}`)
	case r.ID == nil || r.Method == "":
		return func(w http.ResponseWriter, _ Request) { w.WriteHeader(http.StatusAccepted) }
	default:
		return Refuse(http.StatusOK, -32601, "no such method")
	}
}
