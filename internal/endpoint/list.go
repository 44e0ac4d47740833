package endpoint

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

// lists encodes tools/list once for each set of scopes that callers hold.
type lists struct {
	tools []listed // by name
	// scopes numbers each scope that some tool needs. No other affects a list.
	scopes map[string]int
	cache  *lru.Cache[string, []byte]
}

type listed struct {
	tool.Tool
	encoded []byte
}

func newLists(tools []Tool) *lists {
	l := &lists{scopes: map[string]int{}}
	longest := len(noTools)
	for _, t := range tools {
		encoded := encodeTool(t)
		longest += len(encoded) + len(",")
		l.tools = append(l.tools, listed{Tool: t.Tool, encoded: encoded})
		if _, ok := l.scopes[t.Scope]; !ok {
			l.scopes[t.Scope] = len(l.scopes)
		}
	}
	slices.SortFunc(l.tools, func(a, b listed) int { return strings.Compare(a.Name, b.Name) })
	// The only error is a size below one.
	l.cache, _ = lru.New[string, []byte](min(max(listCacheBytes/longest, 1), mostLists))
	return l
}

func encodeTool(t Tool) []byte {
	return fmt.Appendf(nil, `{"name":%s,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":%t,"destructiveHint":%t}}`,
		value.JSON(value.String(t.Name)), value.JSON(value.String(t.Description)), []byte(t.Args.InputSchema()),
		t.ReadOnly, t.Destructive && !t.ReadOnly)
}

// visibleTo returns the result's "tools" member. The bytes are shared.
func (l *lists) visibleTo(caller tool.Caller) []byte {
	key := l.key(caller)
	if list, ok := l.cache.Get(key); ok {
		return list
	}
	var visible [][]byte
	for _, t := range l.tools {
		if caller.Holds(t.Scope) {
			visible = append(visible, t.encoded)
		}
	}
	list := slices.Concat([]byte(`"tools":[`), bytes.Join(visible, []byte(",")), []byte("]"))
	l.cache.Add(key, list)
	return list
}

// key has a bit for each scope that matters.
func (l *lists) key(caller tool.Caller) string {
	held := make([]byte, len(l.scopes)/8+1)
	for _, scope := range caller.Scopes {
		if i, ok := l.scopes[scope]; ok {
			held[i/8] |= 1 << (i % 8)
		}
	}
	return string(held)
}
