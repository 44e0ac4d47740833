package mcp

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
)

// codeRefused is the JSON-RPC code of a refusal that the HTTP status or the data explains.
const codeRefused = -32000

// answer is an HTTP response that has not been sent. It is JSON, unless its header says otherwise.
type answer struct {
	status int
	header http.Header
	// body is in parts, so that a long result is never copied into its envelope.
	body [][]byte
	// code is that of the JSON-RPC error in the body, or 0.
	code int
}

// These methods let mcp-go write an answer.
func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }
func (a *answer) CanStream() bool        { return false }
func (a *answer) Flush()                 {}

func (a *answer) Write(p []byte) (int, error) {
	a.body = append(a.body, slices.Clone(p))
	return len(p), nil
}

func (a *answer) bytes() []byte { return slices.Concat(a.body...) }

func protocolError(status, code int, id value.Value, format string, a ...any) *answer {
	return errorAnswer(status, id, mcp.JSONRPCErrorDetails{Code: code, Message: fmt.Sprintf(format, a...)})
}

func errorAnswer(status int, id value.Value, why mcp.JSONRPCErrorDetails) *answer {
	// A message may repeat a header, which need not be UTF-8. Nothing else could fail.
	encoded, _ := json.Marshal(why, jsontext.AllowInvalidUTF8(true))
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`, value.JSON(id), encoded)
	return &answer{status: status, header: http.Header{}, body: [][]byte{body}, code: why.Code}
}

// All answers share these values of headers.
var jsonType, noSniff = []string{"application/json"}, []string{"nosniff"}

func (a *answer) send(w http.ResponseWriter) {
	if o, ok := w.(*observed); ok {
		o.rpcCode = a.code
	}
	size := 0
	for _, part := range a.body {
		size += len(part)
	}
	header := w.Header()
	if size > 0 {
		header["Content-Type"] = jsonType
	}
	maps.Copy(header, a.header)
	header["Content-Length"], header["X-Content-Type-Options"] = []string{strconv.Itoa(size)}, noSniff
	w.WriteHeader(a.status)
	for _, part := range a.body {
		// An error means that the client has gone, and there is nobody to tell.
		_, _ = w.Write(part)
	}
}
