package command_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestDevServesASavedToolToTheTokenThatItPrinted(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools)
	stack, _ := startDev(t, anyPort)
	write(t, "postern.yaml", strings.Replace(bothTools, "add_note:", "jot:", 1))
	client := connect(t, stack.Write)
	testbed.Eventually(t, "the new tool to be listed", func() bool {
		for _, tool := range must(client.ListTools(t.Context(), mcp.ListToolsRequest{})).Tools {
			if tool.Name == "notes_jot" {
				return true
			}
		}
		return false
	})
	wantText(t, call(t, stack.Write, "notes_jot", addNote), `"deduplicated":false`)
	wantCount(t, db, "notes", 1)
}

func TestDevAsksForARestartToStartAnotherServer(t *testing.T) {
	newSandbox(t)
	newNotes(t, readTool)
	stack := startByHand(t)
	write(t, "postern.yaml", bothTools)
	err := stack.Reload(t.Context())
	if err == nil {
		t.Fatal("the reload left out the write tool in silence")
	}
	wantText(t, err.Error(), "the write server got its first tool", "restart postern dev")
	wantText(t, call(t, stack.Read, "notes_list_notes", "{}"), `"total":0`)
}

// startByHand leaves the reloads to the test.
func startByHand(t *testing.T) *dev.Stack {
	options := dev.Options{Catalog: "postern.yaml", Logger: slog.New(slog.DiscardHandler)}
	if err := options.Listen.Set("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	stack := must(dev.Start(t.Context(), options))
	t.Cleanup(func() { _ = stack.Close() })
	return stack
}

func reloadWith(t *testing.T, stack *dev.Stack, catalog string) {
	t.Helper()
	write(t, "postern.yaml", catalog)
	if err := stack.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestAPageThatWasOpenBeforeAReloadStillApproves(t *testing.T) {
	const catalog = bothTools + "        approval: {by: 'true'}\n"
	newSandbox(t)
	db := newNotes(t, catalog)
	stack := startByHand(t)
	signingIn := visit(linkIn(t, call(t, stack.Write, "notes_add_note", addNote)))
	reloadWith(t, stack, strings.Replace(catalog, "List the notes.", "List them.", 1))
	page := signingIn.submit("name=a")
	reloadWith(t, stack, catalog)
	page.submit("decision=approve")
	wantText(t, call(t, stack.Write, "notes_add_note", addNote), `"status":"succeeded"`)
	wantCount(t, db, "notes", 1)
}

// childScript is an MCP server whose one tool gives the id of its process.
const childScript = `while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25"}' ;;
    *tools/list*) answer='"result":{"tools":[{"name":"pid","annotations":{"readOnlyHint":true}}]}' ;;
    *tools/call*) answer='"result":{"structuredContent":{"pid":'$$'}}' ;;
    *) answer='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id,$answer}"
done
`

func TestAReloadEndsTheOldChildAndAFailedOneDoesNot(t *testing.T) {
	const catalog = `services:
  child:
    type: mcp
    command: [sh, child.sh]
    credentials: {own: {env: {PATH: {env: PATH}}}}
    read: {pid: {does: Give the id., credential: own, mcp: {tool: pid}}}
`
	newSandbox(t)
	write(t, "child.sh", childScript)
	write(t, "postern.yaml", catalog)
	stack := startByHand(t)
	pid := func() int {
		var result struct{ PID int }
		if answer := call(t, stack.Read, "child_pid", "{}"); json.Unmarshal([]byte(answer), &result) != nil || result.PID == 0 {
			t.Fatalf("got %s", answer)
		}
		return result.PID
	}
	first := pid()
	write(t, "postern.yaml", strings.Replace(catalog, "{env: PATH}", "{env: POSTERN_TEST_UNSET}", 1))
	if err := stack.Reload(t.Context()); err == nil || pid() != first {
		t.Fatalf("got %v, want a refusal and the same child", err)
	}
	reloadWith(t, stack, catalog)
	if pid() == first {
		t.Error("the old catalog's child still serves")
	}
	testbed.Eventually(t, "the old child to end", func() bool { return must(os.FindProcess(first)).Signal(syscall.Signal(0)) != nil })
}
