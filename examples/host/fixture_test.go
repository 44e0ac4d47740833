package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// demo is a running `postern demo`.
type demo struct {
	origin *url.URL
	tokens map[string]string // by server
}

func startDemo(t *testing.T) demo {
	dir := t.TempDir()
	binary := filepath.Join(dir, "postern")
	if output, err := exec.Command("go", "build", "-C", "../..", "-o", binary, "./cmd/postern").CombinedOutput(); err != nil {
		t.Fatalf("build postern: %v\n%s", err, output)
	}
	cmd := exec.CommandContext(t.Context(), binary, "demo", "--dir", filepath.Join(dir, "company"), "--listen", "127.0.0.1:0")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Stderr = t.Output()
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for guide := ""; lines.Scan(); {
		if guide += lines.Text() + "\n"; strings.Contains(guide, "Ctrl-C") {
			find := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(guide)[1] }
			return demo{must(url.Parse(find(`(http://\S+)/read/mcp`))), map[string]string{"read": find(`READ_TOKEN=(\S+)`), "write": find(`WRITE_TOKEN=(\S+)`)}}
		}
	}
	t.Fatal("the demo ended before it served")
	return demo{}
}

// call is a tools/call on its way to a server.
type call struct {
	Name      string
	Arguments struct {
		Key string `json:"idempotency_key"`
	}
}

// request is what the tests read of a request to the Messages API.
type request struct {
	ToolChoice struct{ Type, Name string } `json:"tool_choice"`
	Tools      []struct {
		Name   string
		Schema struct{ Properties map[string]json.RawMessage } `json:"input_schema"`
	}
	Messages []struct{ Content []toolResult }
}

type toolResult struct {
	ID      string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
	Content []struct{ Text string }
}

func (r request) results() []toolResult { return r.Messages[len(r.Messages)-1].Content }

// scene is an agent between a scripted model and the demo.
type scene struct {
	agent
	mu sync.Mutex
	// script has the model's next messages, as lists of content blocks.
	script     []string
	stopReason string
	requests   []request
	calls      []call
	// around, if set, wraps each call. forward takes it to the server and back.
	around func(c call, forward func())
}

func newScene(t *testing.T, d demo) *scene {
	s := &scene{agent: agent{model: "scripted", check: "billing_verify_customer", force: true, out: io.Discard}}
	model := httptest.NewServer(http.HandlerFunc(s.serveModel))
	t.Cleanup(model.Close)
	s.claude = anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(model.URL), option.WithAPIKey("none"), option.WithMaxRetries(0))

	tap := httptest.NewServer(s.tap(httputil.NewSingleHostReverseProxy(d.origin)))
	t.Cleanup(tap.Close)
	t.Cleanup(s.tools.close)
	for server, token := range d.tokens {
		if err := s.tools.connect(t.Context(), tap.URL+"/"+server+"/mcp", token); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func (s *scene) serveModel(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var asked request
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || r.URL.Path != "/v1/messages" {
		http.Error(w, fmt.Sprint(r.URL.Path, err), http.StatusBadRequest)
		return
	}
	s.requests = append(s.requests, asked)
	content, stop := `{"type": "text", "text": "Done."}`, "end_turn"
	if len(s.script) > 0 {
		content, stop, s.script = s.script[0], cmp.Or(s.stopReason, "tool_use"), s.script[1:]
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id": "msg_1", "type": "message", "role": "assistant", "content": [%s], "stop_reason": %q}`, content, stop)
}

// tap notes each call, and holds its reply until around returns.
func (s *scene) tap(server http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		var message struct {
			Method string
			Params call
		}
		if json.Unmarshal(body, &message) != nil || message.Method != "tools/call" {
			server.ServeHTTP(w, r)
			return
		}
		s.mu.Lock()
		s.calls = append(s.calls, message.Params)
		around := s.around
		s.mu.Unlock()
		reply := httptest.NewRecorder()
		if forward := func() { server.ServeHTTP(reply, r) }; around != nil {
			around(message.Params, forward)
		} else {
			forward()
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

// play has the model make these calls in one turn, and returns what it is told of them.
func (s *scene) play(t *testing.T, uses ...string) []toolResult {
	t.Helper()
	s.script, s.requests, s.calls = []string{strings.Join(uses, ",")}, nil, nil
	if err := s.answer(t.Context(), "Please help."); err != nil {
		t.Fatal(err)
	}
	return s.requests[1].results()
}

func use(id, tool, input string) string {
	return fmt.Sprintf(`{"type": "tool_use", "id": %q, "name": "billing_%s", "input": %s}`, id, tool, input)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
