package mcp

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// TestMain lets the test binary play a child, a child's child, or a server that has one.
func TestMain(m *testing.M) {
	switch role := os.Args[len(os.Args)-1]; role {
	case "as-child", "as-brittle-child", "as-stubborn-child":
		playChild(role)
	case "as-sleeper":
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(10 * time.Minute)
	case "as-server":
		playServer()
	default:
		m.Run()
	}
}

func playing(role string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return []string{self, role}
}

// playChild is a server of the 2025 era. The brittle one exits on a method that
// it does not know, and the stubborn one only when it is killed.
func playChild(role string) {
	fmt.Println("a banner, which is not JSON")
	var held []message
	for input := jsontext.NewDecoder(os.Stdin); ; {
		var r message
		if json.UnmarshalDecode(input, &r, json.MatchCaseInsensitiveNames(true)) != nil {
			break
		}
		switch {
		case r.Method == methodCancelled && len(held) > 0 && string(held[0].ID) == string(r.Params.RequestID):
			fmt.Fprintln(os.Stderr, "cancelled")
		case r.ID == nil:
		case r.Method == "initialize":
			fmt.Println(r.Result(`{"protocolVersion":"2025-11-25"}`))
		case r.Method == "tools/list":
			fmt.Println(r.Result(`{"tools":[{"name":"do","annotations":{"readOnlyHint":true}}]}`))
		case r.Method == "tools/call":
			held = obey(r, held)
		case role == "as-brittle-child":
			os.Exit(1)
		default:
			fmt.Println(r.Error(-32601, "no such method"))
		}
	}
	if role == "as-stubborn-child" {
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(10 * time.Minute)
	}
}

// obey does what a call's arguments say, and returns the calls that it has yet to answer.
func obey(r message, held []message) []message {
	var order struct{ Die, Flood, Hold, Spawn, Freeze bool }
	_ = json.Unmarshal(r.Params.Arguments, &order, json.MatchCaseInsensitiveNames(true))
	dir, _ := os.Getwd()
	report := map[string]any{"pid": os.Getpid(), "dir": dir, "env": strings.Join(os.Environ(), " "), "arguments": r.Params.Arguments}
	switch {
	case order.Die:
		fmt.Fprint(os.Stderr, "giving up with "+os.Getenv("TOKEN"))
		os.Exit(3)
	case order.Hold:
		fmt.Fprintln(os.Stderr, "holding")
		return append(held, r)
	case order.Flood:
		report["flood"] = strings.Repeat("x", replyBytes)
	case order.Spawn:
		command := playing("as-sleeper")
		sleeper := exec.Command(command[0], command[1])
		sleeper.Stdout = os.Stdout
		if err := sleeper.Start(); err != nil {
			panic(err)
		}
		report["sleeper"] = sleeper.Process.Pid
	case order.Freeze:
		defer time.Sleep(10 * time.Minute)
	}
	result, _ := json.Marshal(map[string]any{"structuredContent": report})
	fmt.Println(r.Result(string(result)))
	for _, earlier := range held {
		fmt.Println(earlier.Result(`{"content":[]}`))
	}
	return nil
}

// playServer prints the ids of a child and its child, and waits to be killed.
func playServer() {
	client, err := New(Options{Child: &Child{Command: playing("as-stubborn-child")}, Limits: value.DefaultLimits(), Logger: slog.Default()})
	if err != nil {
		panic(err)
	}
	result, err := client.Read(client.pool.life, Call{Tool: "do", Args: value.Object{{Name: "spawn", Value: value.Bool(true)}}})
	if err != nil {
		panic(err)
	}
	fmt.Println(field(result, "pid"), field(result, "sleeper"), "started")
	time.Sleep(10 * time.Minute)
}

func field(result *Result, name string) string {
	return value.Text(result.Body.(value.Object).Get(name))
}
