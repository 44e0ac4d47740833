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

// lists encodes one kind of list, once for each set of entries that callers see.
type lists struct {
	// member is the result's name for the list.
	member  string
	entries []listed // by name
	// scopes numbers each scope that some entry needs. No other affects a list.
	scopes map[string]int
	cache  *lru.Cache[string, []byte]
}

type listed struct {
	name   string
	scopes []string
	// visible may be nil.
	visible func(tool.Caller) bool
	encoded []byte
}

func newLists(member string, entries []listed) *lists {
	l := &lists{member: member, entries: entries, scopes: map[string]int{}}
	longest := len(l.gap())
	for _, entry := range entries {
		longest += len(entry.encoded) + len(",")
		for _, scope := range entry.scopes {
			if _, ok := l.scopes[scope]; !ok {
				l.scopes[scope] = len(l.scopes)
			}
		}
	}
	slices.SortFunc(l.entries, func(a, b listed) int { return strings.Compare(a.name, b.name) })
	// The only error is a size below one.
	l.cache, _ = lru.New[string, []byte](min(max(listCacheBytes/longest, 1), mostLists))
	return l
}

// gap is the list as mcp-go gives it.
func (l *lists) gap() string { return `"` + l.member + `":[]` }

func toolLists(tools []Tool) *lists {
	entries := make([]listed, len(tools))
	for i, t := range tools {
		entries[i] = listed{name: t.Name, scopes: []string{t.Scope}, visible: t.Visible, encoded: encodeTool(t)}
	}
	return newLists("tools", entries)
}

func encodeTool(t Tool) []byte {
	return fmt.Appendf(nil, `{"name":%s,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":%t,"destructiveHint":%t}}`,
		value.JSON(value.String(t.Name)), value.JSON(value.String(t.Description)), []byte(t.Args.InputSchema()),
		t.ReadOnly, t.Destructive && !t.ReadOnly)
}

// visibleTo returns the result's member. The bytes are shared.
func (l *lists) visibleTo(caller tool.Caller) []byte {
	hidden := l.hiddenFrom(caller)
	key := fmt.Sprint(l.key(caller), hidden)
	if list, ok := l.cache.Get(key); ok {
		return list
	}
	var visible [][]byte
	for i, entry := range l.entries {
		if _, isHidden := slices.BinarySearch(hidden, i); !isHidden && lacking(caller, entry.scopes) == nil {
			visible = append(visible, entry.encoded)
		}
	}
	list := fmt.Appendf(nil, "%q:[%s]", l.member, bytes.Join(visible, []byte(",")))
	l.cache.Add(key, list)
	return list
}

// hiddenFrom returns the positions of the entries that a rule hides.
func (l *lists) hiddenFrom(caller tool.Caller) []int {
	var hidden []int
	for i, entry := range l.entries {
		if entry.visible != nil && lacking(caller, entry.scopes) == nil && !entry.visible(caller) {
			hidden = append(hidden, i)
		}
	}
	return hidden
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
