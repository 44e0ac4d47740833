package endpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// codeRefused is the JSON-RPC code of a refusal that the HTTP status explains.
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
	return &answer{
		status: status,
		header: http.Header{"Content-Type": {"application/json"}},
		body: value.JSON(value.Object{
			{Name: "jsonrpc", Value: value.String("2.0")},
			{Name: "id", Value: id},
			{Name: "error", Value: value.Object{
				{Name: "code", Value: value.Int(code)},
				{Name: "message", Value: value.String(fmt.Sprintf(format, a...))},
			}},
		}),
	}
}

func (a *answer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	write(w, a.status, a.body)
}

// frame is a JSON-RPC result with a gap for some of its members.
type frame struct{ before, after []byte }

// frame cuts the answer at an empty member, which only a result has. The
// client's id cannot imitate one: it is a number, or a string whose quotes are escaped.
func (a *answer) frame(member string) (frame, bool) {
	if a.status != http.StatusOK {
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

// resultMembers gives the result twice, since clients show one or the other.
func resultMembers(result tool.Result) []byte {
	if result.Content != nil {
		return fmt.Appendf(nil, `"content":%s`, []byte(result.Content))
	}
	return fmt.Appendf(nil, `"content":%s,"structuredContent":%s`, textContent(result.JSON), []byte(result.JSON))
}

// errorMembers has no structuredContent, which a client would check against an output schema.
func errorMembers(why *tool.Error) []byte {
	shown := *why
	shown.Retry = cmp.Or(why.Retry, why.Code.Retry())
	// Details only help, so broken ones must not cost the model the error itself.
	if !json.Valid(shown.Details) {
		shown.Details = nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]tool.Error{"error": shown}) // Only Details could fail.
	return fmt.Appendf(nil, `"content":%s,"isError":true`, textContent(bytes.TrimSpace(text.Bytes())))
}

func textContent(text []byte) []byte {
	return value.JSON(value.List{value.Object{
		{Name: "type", Value: value.String("text")},
		{Name: "text", Value: value.String(text)},
	}})
}
