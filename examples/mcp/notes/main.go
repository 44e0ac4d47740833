// Command notes is a small MCP server over stdio, for postern.yaml to stand in
// front of. It keeps its notes in memory.
package main

import (
	"context"
	"log"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

type note struct {
	Folder string `json:"folder"`
	Text   string `json:"text"`
}

type book struct {
	mu    sync.Mutex
	notes []note
}

func main() {
	b := &book{notes: []note{{"team", "The release is on Thursday."}, {"private", "Not for the model."}}}
	folder := mcp.WithString("folder", mcp.Required())
	s := server.NewMCPServer("notes", "1")
	s.AddTool(mcp.NewTool("notes.list", folder, mcp.WithReadOnlyHintAnnotation(true)), mcp.NewTypedToolHandler(b.list))
	s.AddTool(mcp.NewTool("notes.add", folder, mcp.WithString("text", mcp.Required())), mcp.NewTypedToolHandler(b.add))
	if err := server.ServeStdio(s); err != nil {
		log.Fatal(err)
	}
}

func (b *book) list(_ context.Context, _ mcp.CallToolRequest, wanted note) (*mcp.CallToolResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(b.notes), func(n note) bool { return n.Folder != wanted.Folder })
	return mcp.NewToolResultJSON(map[string][]note{"notes": found})
}

func (b *book) add(_ context.Context, _ mcp.CallToolRequest, added note) (*mcp.CallToolResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Contains(b.notes, added) {
		return mcp.NewToolResultError("note exists"), nil
	}
	b.notes = append(b.notes, added)
	return mcp.NewToolResultJSON(added)
}
