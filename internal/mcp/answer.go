package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/value"
)

// codeRefused is the JSON-RPC code of a refusal that the HTTP status or the data explains.
const codeRefused = -32000

// answer is an HTTP response that has not been sent. mcp-go writes to it.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }
func (a *answer) CanStream() bool        { return false }
func (a *answer) Flush()                 {}

func (a *answer) Write(p []byte) (int, error) {
	a.body = append(a.body, p...)
	return len(p), nil
}

func protocolError(status, code int, id value.Value, format string, a ...any) *answer {
	return errorAnswer(status, id, errorObject(code, fmt.Sprintf(format, a...)))
}

func errorObject(code int, message string) value.Object {
	return value.Object{{Name: "code", Value: value.Int(code)}, {Name: "message", Value: value.String(message)}}
}

func errorAnswer(status int, id value.Value, why value.Object) *answer {
	return &answer{
		status: status,
		header: http.Header{"Content-Type": {"application/json"}},
		body:   value.JSON(texts("jsonrpc", "2.0").With("id", id).With("error", why)),
	}
}

func (a *answer) send(w http.ResponseWriter) {
	if o, ok := w.(*observed); ok {
		o.rpcCode = a.errorCode()
	}
	maps.Copy(w.Header(), a.header)
	write(w, a.status, a.body)
}

// errorCode returns the JSON-RPC error's code, or 0 if the answer holds none.
func (a *answer) errorCode() int {
	var body struct{ Error struct{ Code int } }
	_ = json.Unmarshal(a.body, &body) // A body that is not JSON holds none.
	return body.Error.Code
}

// frame is a JSON-RPC result with a gap for some of its members.
type frame struct{ before, after []byte }

// frame cuts the answer at an empty member, which only a result has. The
// client's id cannot imitate one: it is a number, or a string whose quotes are escaped.
func (a *answer) frame(member string) (frame, bool) {
	if a.status != http.StatusOK || member == "" {
		return frame{}, false
	}
	before, after, found := bytes.Cut(a.body, []byte(member))
	return frame{before: before, after: after}, found
}

func (f frame) send(w http.ResponseWriter, members []byte) {
	w.Header().Set("Content-Type", "application/json")
	write(w, http.StatusOK, f.before, members, f.after)
}

func write(w http.ResponseWriter, status int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	for _, part := range parts {
		// An error means that the client has gone, and there is nobody to tell.
		_, _ = w.Write(part)
	}
}

func textContent(text []byte) []byte {
	return value.JSON(value.List{texts("type", "text", "text", string(text))})
}

// texts builds an object from names and their values in turn.
func texts(namesAndValues ...string) value.Object {
	object := make(value.Object, 0, len(namesAndValues)/2)
	for pair := range slices.Chunk(namesAndValues, 2) {
		object = append(object, value.Field{Name: pair[0], Value: value.String(pair[1])})
	}
	return object
}

// member encodes one member of a result.
func member(name string, v value.Value) []byte { return fmt.Appendf(nil, "%q:%s", name, value.JSON(v)) }
