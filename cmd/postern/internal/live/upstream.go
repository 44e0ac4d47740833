package live

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// checkUpstream holds each step against the upstream's list of tools.
func (c *credential) checkUpstream(ctx context.Context, client *upstream.Client) {
	for _, s := range c.steps {
		call := s.Request.(*mcpspec.Request)
		verdict, err := within(ctx, func(ctx context.Context) (upstream.Verdict, error) {
			return client.Vet(ctx, upstream.Call{Tool: call.Tool, Pin: call.Pin, Safe: s.Safe}, s.Effect == nil)
		})
		switch at := c.at(s, "mcp"); {
		case err != nil:
			c.unreached(err)
			return
		case verdict.Problem != "":
			why, fix := whyAndFix(verdict.Problem)
			at.add(Error, "upstream-tool", fmt.Sprintf("%s would be unavailable, as %s", s.tool.Name, why), cmp.Or(fix, "have the upstream correct its list"))
		case call.Pin == "":
			at.add(Warning, rule.Unpinned, fmt.Sprintf("%s would not notice a change in the upstream's tool %q", s.tool.Name, call.Tool), "add `pin: "+verdict.Pin+"`")
		default:
			c.pass("%s: the upstream's tool %q has the pin %s", s.tool.Name, call.Tool, verdict.Pin)
		}
	}
}

// whyAndFix takes apart a message that reads "why; fix".
func whyAndFix(message string) (why, fix string) {
	why, fix, _ = strings.Cut(message, "; ")
	return why, fix
}
