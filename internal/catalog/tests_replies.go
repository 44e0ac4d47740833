package catalog

import (
	"net/http"
	"slices"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Reply stands in for one answer of an HTTP API or an upstream MCP server.
type Reply struct {
	Place  string
	Status int
	Header http.Header
	// Body is JSON if IsJSON is set, and else any text.
	Body   string
	IsJSON bool
	// IsError is an upstream's isError.
	IsError bool
}

func loadReplies(n *yamldoc.Node, t *Tool) []Reply {
	reaches := func(kind Type) bool {
		return slices.ContainsFunc(t.AllSteps(), func(s *Step) bool { return s.Credential != nil && s.Credential.Service.Type == kind })
	}
	if !reaches(HTTPAPI) && !reaches(Upstream) && !t.Service.Backend.Remote {
		n.Errorf("%s reaches no HTTP or MCP backend for `replies` to stand in for; remove them", t.Name)
		return nil
	}
	var replies []Reply
	for _, item := range n.Items() {
		item = item.Only("status", "headers", "json", "text", "is_error")
		if isError := item.Get("is_error"); isError != nil && reaches(HTTPAPI) && !reaches(Upstream) {
			isError.Errorf("`is_error` is for an MCP server, and %s reaches none; give a `status`", t.Name)
		}
		replies = append(replies, loadReply(item))
	}
	return replies
}

func loadReply(n *yamldoc.Node) Reply {
	reply := Reply{Place: n.Place(), Status: n.Get("status").Int(http.StatusOK, 200, 599), Header: http.Header{}, IsError: n.Get("is_error").Bool(false)}
	for _, header := range n.Get("headers").Entries() {
		reply.Header.Add(header.Name, header.Value.Text())
	}
	switch json, text := n.Get("json"), n.Get("text"); {
	case json != nil && text != nil:
		text.Errorf("a reply has one body; keep `json` or `text`")
	case json != nil:
		reply.Body, reply.IsJSON = string(value.JSON(json.Value())), true
	case text.IsList() || text.IsMapping():
		text.Errorf("text is expected here; put it in quotes, or write `json`")
	default:
		reply.Body = text.RawText()
	}
	return reply
}
