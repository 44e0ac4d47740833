package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// verboseBytes bounds each request and reply on a terminal.
const verboseBytes = 16 << 10

// showExchanges prints each request and its reply. The backends have taken their credentials out of a reply already.
func showExchanges(ctx context.Context, t *catalog.Tool, p terminal.Printer) engine.Watcher {
	return func(run *engine.Run, request backend.Request, reply *backend.Reply, err error) {
		if errors.Is(err, engine.ErrWithheld) {
			return
		}
		var answer value.Object
		if reply != nil {
			answer = reply.Fields.Without("row", "links")
		}
		if answer.Get("body") != nil {
			answer = answer.Without("text")
		}
		if err == nil && reply.Refusal != nil {
			err = reply.Refusal.Err
		}
		if err != nil {
			answer = answer.With("error", value.String(err.Error()))
		}
		show := func(heading string, v value.Object) {
			hidden := value.Rewrite(run.Hide(t, v, answer), secret.New(http.SecretPath(request.Step)).RedactString)
			p.Line("%s %s", p.Bold(terminal.Plain(heading)), plainLines(value.Shorten(indented(value.JSON(hidden)), verboseBytes), ""))
		}
		// One that cannot be described was not sent, and the error says why.
		if sent, err := drivers.Describe(ctx, request); err == nil {
			show(fmt.Sprintf("Step %d asks %s:", run.At+1, request.Step.Credential), sent)
		}
		show(fmt.Sprintf("Step %d gets:", run.At+1), answer)
	}
}
