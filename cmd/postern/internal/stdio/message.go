package stdio

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
)

// message is what the transport must know of a line. The server reads the line
// for itself, and answers whatever is wrong with it.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method mcp.MCPMethod  `json:"method"`
	// Result and Error mark a response.
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
	Params struct {
		Name      string                    `json:"name"`
		URI       string                    `json:"uri"`
		RequestID jsontext.Value            `json:"requestId"`
		Meta      map[string]jsontext.Value `json:"_meta"`
	} `json:"params"`
}

func peek(text []byte) (m message) {
	// A member of the wrong type must not hide the id that follows it.
	_ = json.Unmarshal(text, &m, value.Lenient, jsonv1.ReportErrorsWithLegacySemantics(true))
	return m
}

// wantsNoAnswer holds for a notification, and for a response, whose id is not the client's own.
func (m message) wantsNoAnswer() bool {
	if m.Method == "" {
		return m.Result != nil || m.Error != nil
	}
	return m.ID == nil
}

// header repeats what the newest revision wants outside the body, over HTTP alone.
func (m message) header() http.Header {
	var revision string
	if json.Unmarshal(m.Params.Meta[mcp.MetaKeyProtocolVersion], &revision, value.Lenient) != nil {
		return nil
	}
	header := http.Header{}
	header.Set(mcp.HeaderProtocolVersion, revision)
	names := value.Texts("name", m.Params.Name, "uri", m.Params.URI)
	for name, text := range mcp.StandardHeaders(revision, m.Method, value.JSON(names)) {
		header.Set(name, text)
	}
	return header
}

// answer makes one line of a response's body, under the request's id. Over
// HTTP a refusal may have no id, or be no JSON; here the client would wait for ever.
func (m message) answer(body []byte) []byte {
	var response struct {
		ID    jsontext.Value `json:"id"`
		Error *struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	compact := jsontext.Value(body).Clone()
	if json.Unmarshal(body, &response, value.Lenient) != nil || compact.Compact() != nil {
		return refusal(m.ID, mcp.INVALID_REQUEST, "The request was refused: %s", value.Shorten(string(bytes.TrimSpace(body)), 200))
	}
	if response.Error != nil && (response.ID == nil || string(response.ID) == "null") {
		return refusal(m.ID, response.Error.Code, "%s", response.Error.Message)
	}
	return compact
}

func refusal(id jsontext.Value, code int, format string, a ...any) []byte {
	if kind := id.Kind(); kind != '"' && kind != '0' {
		id = jsontext.Value("null")
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`,
		id, code, value.JSON(value.String(fmt.Sprintf(format, a...))))
}
