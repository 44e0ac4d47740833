package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// AppOptions are all that an application knows when it starts.
type AppOptions struct {
	URL         string `json:"url"`
	Name        string `json:"name,omitempty"`
	RedirectURI string `json:"redirectURI"`
	// Document is the URL of its client ID metadata document, if it has one.
	Document string `json:"document,omitempty"`
}

// App is an application around an official TypeScript client. It keeps its
// connection and its tokens from one call to the next.
type App struct {
	// Browse takes the person to a link, and returns the URL that they end at.
	// While it is nil, a sign-in fails the test.
	Browse func(link string) string

	process *testbed.Process
	input   io.Writer
	heard   int
}

// StartApp starts an application on a major version of the client, "1" or "2".
// It connects at its first call.
func StartApp(t testing.TB, major string, options AppOptions) *App {
	t.Helper()
	cmd := node(t, "app.ts", major, encode(t, options))
	input, err := cmd.StdinPipe()
	Must(t, err)
	return &App{process: testbed.StartProcess(t, cmd), input: input}
}

// Outcome is how an application's call ended.
type Outcome struct {
	// Result is what the client returned, and Error what it threw.
	Result JSON
	Error  string
	// Steps are the challenges and grants on the way, each with its status:
	// "challenge 401", "refresh_token 200".
	Steps []string
	// Tokens and ClientID are what the application holds afterwards.
	Tokens   JSON
	ClientID string
}

// Call calls a tool, with whatever sign-in or refresh the client finds it needs.
func (a *App) Call(t testing.TB, tool string, arguments JSON) Outcome {
	t.Helper()
	message := a.exchange(t, encode(t, Call{Name: tool, Arguments: arguments}))
	for message.Get("browse") != "" {
		if a.Browse == nil {
			t.Fatalf("the person was sent to sign in, at %s", message.Get("browse"))
		}
		message = a.exchange(t, a.Browse(message.Get("browse").Text()))
	}
	var outcome Outcome
	Must(t, json.Unmarshal([]byte(message), &outcome))
	return outcome
}

var appMessage = regexp.MustCompile(`(?m)^app: (.*)\n`)

func (a *App) exchange(t testing.TB, line string) JSON {
	t.Helper()
	_, err := fmt.Fprintln(a.input, line)
	Must(t, err)
	var messages [][]string
	a.process.Await(t, "the application's answer", func() bool {
		messages = appMessage.FindAllStringSubmatch(a.process.Output(), -1)
		return len(messages) > a.heard
	})
	a.heard++
	return JSON(messages[a.heard-1][1])
}

// Succeeded fails the test unless the tool answered after exactly those steps.
func (o Outcome) Succeeded(t testing.TB, steps ...string) Outcome {
	t.Helper()
	if o.Result.Get("structuredContent") == "" || o.Result.Get("isError") == "true" || !slices.Equal(o.Steps, steps) {
		t.Fatalf("got the result %s and the error %q after %q, want a result after %q", o.Result, o.Error, o.Steps, steps)
	}
	return o
}
