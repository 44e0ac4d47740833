package trial

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// answerAsUpstream speaks the newest revision, and spends a reply only on a call of a tool.
func (s *standIn) answerAsUpstream(message []byte) catalog.Reply {
	var request struct {
		ID     jsontext.Value `json:"id"`
		Method mcp.MCPMethod  `json:"method"`
		Params struct {
			Name string `json:"name"`
		} `json:"params"`
	}
	if json.Unmarshal(message, &request, value.Lenient) != nil {
		return catalog.Reply{Status: http.StatusBadRequest}
	}
	reply, result := catalog.Reply{Status: http.StatusOK}, value.Object{}
	switch request.Method {
	case mcp.MethodServerDiscover:
		result = result.With("supportedVersions", value.Strings([]string{mcp.ProtocolVersion20260728}))
	case mcp.MethodToolsList:
		result = result.With("tools", s.upstreamList())
	case mcp.MethodToolsCall:
		if reply = s.next("the upstream's tool " + request.Params.Name); reply.Status/100 != 2 {
			return reply
		}
		// A step reads JSON from the text, where there is no structured content.
		block := value.Texts("type", "text", "text", reply.Body)
		result = result.With("content", value.List{block}).With("isError", value.Bool(reply.IsError))
	}
	reply.Body, reply.IsJSON = fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, value.JSON(result)), true
	return reply
}

// upstreamList says that each tool only reads, which lets any step call it.
func (s *standIn) upstreamList() (list value.List) {
	for name := range s.upstreamTools {
		list = append(list, value.Object{
			{Name: "name", Value: value.String(name)},
			{Name: "annotations", Value: value.Object{{Name: "readOnlyHint", Value: value.Bool(true)}}},
		})
	}
	return list
}
