package mcp

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
)

// mcp-go takes longer to frame a call than all the rest takes to answer it. But
// a client's calls differ only in what mcp-go does not judge, so once it has
// framed one, the frame serves for those that are like it.
const (
	mostFrames      = 256
	longestLikeness = 4 << 10
	// frameStart is what comes before the id.
	frameStart = `{"jsonrpc":"2.0","id":`
	// protocolPrefix marks the members of _meta that are the protocol's own.
	protocolPrefix = "io.modelcontextprotocol/"
)

// frameCall returns the frame for a message whose target exists, or else the protocol's refusal.
func (w *wire) frameCall(r *http.Request, m message) (frame, *answer) {
	like := likeness(r.Header, m)
	start := value.AppendJSON(append(make([]byte, 0, 128), frameStart...), m.id)
	if rest, known := w.frames.Get(like); known {
		return frame{before: append(start, rest.before...), after: rest.after}, nil
	}
	answer := w.answer(r, m)
	f, sound := answer.frame(gaps[m.method])
	if !sound {
		return frame{}, answer
	}
	if before, found := bytes.CutPrefix(f.before, start); found && like != "" && bytes.HasPrefix(before, []byte(",")) {
		w.frames.Add(like, frame{before: bytes.Clone(before), after: bytes.Clone(f.after)})
	}
	return f, nil
}

// likeness is all that mcp-go is shown of a tool's call, less the id, which known
// tool it names, and the client's own labels in _meta. It is empty for a message
// that mcp-go must see for itself.
func likeness(header http.Header, m message) string {
	names := header.Values(mcp.HeaderName)
	if m.refusal != nil || m.method != mcp.MethodToolsCall || !isPlain(m.id) || len(m.envelope) > longestLikeness ||
		slices.ContainsFunc(names, func(name string) bool { return name != m.name || strings.HasPrefix(name, "=?") }) {
		return ""
	}
	params := m.params.Without("name")
	if meta, ok := params.Get("_meta").(value.Object); ok {
		params = params.With("_meta", slices.DeleteFunc(slices.Clone(meta), isLabel))
	}
	like := value.AppendJSON(make([]byte, 0, 256), m.whole.Without("id", "params"))
	like = value.AppendJSON(like, params)
	// No header holds a line break.
	for _, name := range shownHeaders {
		like = append(like, '\r')
		for _, text := range header.Values(name) {
			if like = append(like, '\n'); name != mcp.HeaderName {
				like = append(like, text...)
			}
		}
	}
	if len(like) > longestLikeness {
		return ""
	}
	return string(like)
}

// isLabel is true of a progress token or a trace's id, which are new in each call.
func isLabel(member value.Field) bool {
	return isPlain(member.Value) && !strings.HasPrefix(member.Name, protocolPrefix)
}

// isPlain reports whether v is text, or a whole number that every reader takes as it is written.
func isPlain(v value.Value) bool {
	const alwaysExactDigits = 15
	switch v := v.(type) {
	case value.String:
		return true
	case value.Number:
		return len(v) <= alwaysExactDigits && !strings.ContainsAny(string(v), "-.eE")
	default:
		return false
	}
}
