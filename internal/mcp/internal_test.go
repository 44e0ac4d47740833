package mcp

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func TestListsAreCachedWithinABound(t *testing.T) {
	schema, _ := args.Compile(nil, args.Added{}, value.DefaultLimits())
	var tools []Tool
	for i := range 200 {
		name := strconv.Itoa(i)
		tools = append(tools, Tool{Tool: tool.Tool{Name: name, Scope: name, Description: strings.Repeat("x", 2000)}, Args: schema})
	}
	l := newToolList(tools)
	first, again := l.visibleTo(tool.Caller{Scopes: []string{"1", "9"}}), l.visibleTo(tool.Caller{Scopes: []string{"9", "other", "1"}})
	if &first[0] != &again[0] {
		t.Error("one list was encoded twice")
	}
	var caller tool.Caller
	for i, added := range tools {
		caller.Scopes = append(caller.Scopes, added.Scope)
		if got := strings.Count(string(l.visibleTo(caller)), `"name"`); got != i+1 {
			t.Fatalf("got %d tools, want %d", got, i+1)
		}
	}
	size := 0
	for _, list := range l.cache.Values() {
		size += len(list)
	}
	if size > listCacheBytes {
		t.Errorf("the cache holds %d bytes, want at most %d", size, listCacheBytes)
	}
}

func TestMCPGoSeesNoTokenOrSession(t *testing.T) {
	got := protocolHeaders(http.Header{"Authorization": {"Bearer x"}, "Mcp-Session-Id": {"s"}, "Mcp-Name": {"echo"}})
	if len(got) != 1 || got.Get("Mcp-Name") != "echo" {
		t.Errorf("got %v, want Mcp-Name alone", got)
	}
}
