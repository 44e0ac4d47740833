package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

// demo is a running `postern demo`.
type demo struct {
	origin  *url.URL
	tokens  map[string]string // by server
	catalog string
}

func startDemo(t *testing.T) demo {
	dir := t.TempDir()
	binary := filepath.Join(dir, "postern")
	if output, err := exec.Command("go", "build", "-C", "../..", "-o", binary, "./cmd/postern").CombinedOutput(); err != nil {
		t.Fatalf("build postern: %v\n%s", err, output)
	}
	cmd := exec.CommandContext(t.Context(), binary, "demo", "--dir", filepath.Join(dir, "company"), "--tasks", "--listen", "127.0.0.1:0")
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
			return demo{must(url.Parse(find(`(http://\S+)/read/mcp`))), map[string]string{"read": find(`READ_TOKEN=(\S+)`), "write": find(`WRITE_TOKEN=(\S+)`)}, filepath.Join(dir, "company", "postern.yaml")}
		}
	}
	t.Fatal("the demo ended before it served")
	return demo{}
}

// askBeforeDrafts makes the README's edit, and waits until it is served. The new wording shows when that is.
func (d demo) askBeforeDrafts(t *testing.T) {
	const does, reworded = "does: Draft an invoice", "Draw up an invoice"
	edited := strings.Replace(string(must(os.ReadFile(d.catalog))), does, "confirm: user\n        does: "+reworded, 1)
	if err := os.WriteFile(d.catalog, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	write := server{d.origin.String() + "/write/mcp", d.tokens["write"]}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		listed := must(write.request(t.Context(), "tools/list", params{})).Tools
		if slices.ContainsFunc(listed, func(l listedTool) bool { return strings.HasPrefix(l.Description, reworded) }) {
			return
		}
	}
	t.Fatal("the demo did not reload")
}

// approve does what a person does in a browser: it sends the form that has each button, as it is filled in.
func approve(t *testing.T, link string) {
	t.Helper()
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	var page string
	var at *url.URL
	load := func(request *http.Request) {
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if page, at = string(must(io.ReadAll(response.Body))), response.Request.URL; response.StatusCode != http.StatusOK {
			t.Fatalf("%s gave %s", at, response.Status)
		}
	}
	load(must(http.NewRequest(http.MethodGet, link, nil)))
	for _, button := range []string{">Sign in<", ">Approve<"} {
		forms := regexp.MustCompile(`(?s)<form\b.*?</form>`).FindAllString(page, -1)
		i := slices.IndexFunc(forms, func(form string) bool { return strings.Contains(form, button) })
		if i < 0 {
			t.Fatalf("no button %s is on %s", button, page)
		}
		fields := url.Values{}
		for _, tag := range regexp.MustCompile(`<input\b[^>]*>|<button\b[^>]*`+button).FindAllString(forms[i], -1) {
			fields.Add(attribute(tag, "name"), attribute(tag, "value"))
		}
		request := must(http.NewRequest(http.MethodPost, must(at.Parse(attribute(forms[i], "action"))).String(), strings.NewReader(fields.Encode())))
		request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Origin": {at.Scheme + "://" + at.Host}}
		load(request)
	}
}

func attribute(tag, name string) string {
	_, rest, _ := strings.Cut(tag, " "+name+`="`)
	text, _, _ := strings.Cut(rest, `"`)
	return html.UnescapeString(text)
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
	s.tools.ask = func(question string) bool { t.Errorf("the user was asked %s", question); return false }
	s.tools.tell = func(news string) { t.Errorf("the user was told %s", news) }
	for side, token := range d.tokens {
		if err := s.tools.connect(t.Context(), server{tap.URL + "/" + side + "/mcp", token}); err != nil {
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
