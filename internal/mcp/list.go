package mcp

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// The cache holds as many lists as are sure to fit in listCacheBytes.
const (
	listCacheBytes = 32 << 20
	mostLists      = 1024
)

// toolList encodes tools/list, once for each set of tools that callers see.
type toolList struct {
	// tools is sorted by name, and encoded has the JSON of each.
	tools   []Tool
	encoded [][]byte
	// byScope has the positions of the tools that need each scope.
	byScope map[string][]int
	// alike has, for each tool, the position of the first with its audience.
	alike []int
	cache *lru.Cache[string, []byte]
}

func newToolList(tools []Tool) *toolList {
	l := &toolList{tools: slices.Clone(tools), byScope: map[string][]int{}}
	slices.SortFunc(l.tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	longest := len(`"tools":[]`)
	first := map[string]int{}
	for i, t := range l.tools {
		if _, known := first[t.Audience]; !known || t.Audience == "" {
			first[t.Audience] = i
		}
		l.alike = append(l.alike, first[t.Audience])
		l.encoded = append(l.encoded, encodeTool(t))
		l.byScope[t.Scope] = append(l.byScope[t.Scope], i)
		longest += len(l.encoded[i]) + len(",")
	}
	// The only error is a size below one.
	l.cache, _ = lru.New[string, []byte](min(max(listCacheBytes/longest, 1), mostLists))
	return l
}

func encodeTool(t Tool) []byte {
	return fmt.Appendf(nil, `{"name":%s,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":%t,"destructiveHint":%t}}`,
		value.JSON(value.String(t.Name)), value.JSON(value.String(t.Description)), []byte(t.Args.InputSchema()),
		t.ReadOnly, t.Destructive && !t.ReadOnly)
}

// visibleTo returns the result's member "tools". The bytes are shared.
func (l *toolList) visibleTo(caller tool.Caller) []byte {
	// shown has a 1 for each tool that the caller sees. Everyone holds the scope "".
	shown, asked, admitted := make([]byte, len(l.tools)), make([]bool, len(l.tools)), make([]bool, len(l.tools))
	for _, scope := range append([]string{""}, caller.Scopes...) {
		for _, i := range l.byScope[scope] {
			visible, at := l.tools[i].Visible, l.alike[i]
			if visible != nil && !asked[at] {
				asked[at], admitted[at] = true, visible(caller)
			}
			if visible == nil || admitted[at] {
				shown[i] = 1
			}
		}
	}
	if list, ok := l.cache.Get(string(shown)); ok {
		return list
	}
	var entries [][]byte
	for i, entry := range l.encoded {
		if shown[i] == 1 {
			entries = append(entries, entry)
		}
	}
	list := fmt.Appendf(nil, `"tools":[%s]`, bytes.Join(entries, []byte(",")))
	l.cache.Add(string(shown), list)
	return list
}
