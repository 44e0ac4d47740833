package http

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/value"
)

// Reply is a response, read whole and free of the credential.
type Reply struct {
	Status int
	// Headers has lower-case names.
	Headers value.Object
	// Links has the url and the query of each relation in the Link header.
	Links value.Object
	Text  string
	// Body is Text as JSON. NotJSON says why there is none, unless Text is blank.
	Body    value.Value
	NotJSON error
	// ShowsText is set if Text stands in for Body as the tool's result.
	ShowsText bool
	// Content is the body as MCP's blocks, for the kind raw.
	Content value.List
	// Refusal is the answer to a status other than 2xx.
	Refusal error
}

// Receive reads the response to the request, and leaves closing it to the
// caller. It fails only on a 2xx, since any other status speaks for itself.
func (r *Request) Receive(response *http.Response) (*Reply, error) {
	reply := &Reply{Status: response.StatusCode, Headers: r.headers(response.Header)}
	reply.Links = parseLinks(value.Text(reply.Headers.Get("link")))
	if reply.Status == http.StatusUnauthorized {
		// No rule of `errors` may hide the link.
		r.presented.Refused()
		if err := r.presented.Disconnected(r.Context()); err != nil {
			return nil, err
		}
	}
	if !status.Succeeded(reply.Status) {
		reply.Refusal = r.refusal(response)
	}
	contentType := response.Header.Get("Content-Type")
	body, err := r.read(response)
	text, isText := decode(body, contentType)
	if err == nil && r.raw && reply.Refusal == nil && (!isText || bytes.HasPrefix(body, []byte("%PDF-"))) {
		reply.Content, err = r.binaryContent(body, contentType)
		return reply, err
	}
	if err == nil {
		err = r.admit(text, isText)
	}
	switch {
	case err != nil && reply.Refusal == nil:
		return nil, err
	case err != nil:
		reply.NotJSON = err
	default:
		reply.Body, reply.NotJSON = r.parse(text)
		// The body is parsed first, since a mask in place of a number is no JSON.
		if reply.Text = string(r.presented.Redact(text)); reply.Text != string(text) {
			reply.Body = value.Rewrite(reply.Body, r.redact)
		}
		reply.ShowsText = reply.NotJSON != nil && (r.raw || (r.shown && isPlainText(contentType)))
		if r.raw && reply.Text != "" {
			reply.Content = value.List{value.Texts("type", "text", "text", reply.Text)}
		}
	}
	return reply, nil
}

func (r *Request) headers(header http.Header) value.Object {
	headers := make(value.Object, 0, len(header))
	for _, name := range slices.Sorted(maps.Keys(header)) {
		// A session's cookie is as good as the credential that opened it.
		if name != "Set-Cookie" {
			text := strings.ToValidUTF8(r.redact(strings.Join(header[name], ", ")), "\uFFFD")
			headers = append(headers, value.Field{Name: strings.ToLower(name), Value: value.String(text)})
		}
	}
	return headers
}

func (r *Request) redact(text string) string { return r.presented.RedactString(text) }
