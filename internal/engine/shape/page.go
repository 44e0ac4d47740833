package shape

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Page is where in a list a call starts, and how many items it wants.
type Page struct {
	position
	limit     int
	section   string
	tool      *catalog.Tool
	arguments value.Object
}

// position is what a cursor holds. All but offset are for a tool that asks its
// backend for pages: a result may end inside one, so the next call asks for
// the same page, at the same size, and skips what was shown.
type position struct {
	offset int // items before this result, or bytes of a text
	number int // the backend's page, from 1
	size   int
	skip   int
	token  string
}

// FirstPage is the page of a call that has no limit or cursor.
func FirstPage(t *catalog.Tool) Page {
	return Page{position: position{number: 1, size: t.Returns.Limit.Default}, limit: t.Returns.Limit.Default, tool: t}
}

// PageOf reads the call's limit, section and cursor.
func PageOf(t *catalog.Tool, call tool.Call, arguments value.Object) (Page, error) {
	p := FirstPage(t)
	p.arguments, p.section = arguments, call.Section
	if call.Limit > 0 {
		p.limit, p.size = call.Limit, call.Limit
	}
	if call.Cursor != "" && !p.decode(call.Cursor) {
		return Page{}, tool.Errorf(tool.InvalidArguments,
			"cursor does not belong to this call. Send next_cursor exactly as it was given, with the same other arguments, or leave it out to start again.")
	}
	return p, nil
}

// askedOfBackend reports whether the tool's own requests name the page.
func (p Page) askedOfBackend() bool { return p.tool.Uses.Touch("page") }

// Window is the part of its list that a backend needs to fetch.
func (p Page) Window() backend.Window {
	switch {
	case p.askedOfBackend():
		return backend.Window{}
	case p.tool.Returns.Kind == catalog.List:
		return backend.Window{Offset: p.offset, Limit: p.limit, Totaled: true}
	default:
		// The second only shows that there are several.
		return backend.Window{Limit: 2}
	}
}

// Variable is `page` in expressions.
func (p Page) Variable() value.Object {
	page := value.Object{
		{Name: "size", Value: value.Int(p.size)},
		{Name: "number", Value: value.Int(p.number)},
		{Name: "offset", Value: value.Int(p.offset - p.skip)},
	}
	if p.token != "" {
		page = page.With("token", value.String(p.token))
	}
	return page
}

const (
	cursorVersion = 1
	checkBytes    = 6
	// farthest keeps sums of positions clear of overflow.
	farthest = 1 << 30
)

// encode makes a cursor. It is not signed, since it reaches nothing that the
// arguments do not; its check only catches a slip or a changed argument.
func (p Page) encode(next position) string {
	body := []byte{cursorVersion}
	for _, n := range []int{next.offset, next.number, next.size, next.skip} {
		body = binary.AppendUvarint(body, uint64(n))
	}
	body = append(body, next.token...)
	return base64.RawURLEncoding.EncodeToString(append(body, p.check(body)...))
}

func (p *Page) decode(cursor string) bool {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) <= checkBytes || raw[0] != cursorVersion {
		return false
	}
	body, check := raw[:len(raw)-checkBytes], raw[len(raw)-checkBytes:]
	if !bytes.Equal(check, p.check(body)) {
		return false
	}
	rest := body[1:]
	for _, field := range []*int{&p.offset, &p.number, &p.size, &p.skip} {
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > farthest {
			return false
		}
		*field, rest = int(n), rest[width:]
	}
	p.token = string(rest)
	return p.number >= 1 && p.size >= 1 && p.size <= p.tool.Returns.Limit.Max && p.skip <= p.offset
}

func (p Page) check(body []byte) []byte {
	call := value.List{value.String(p.tool.Name), p.arguments, value.String(p.section), value.Bytes(body)}
	sum := sha256.Sum256(value.Canonical(call))
	return sum[:checkBytes]
}
