package writeserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// getOperationTool is the write server's own tool, which every caller has.
func (g *generation) getOperationTool() (mcp.Tool, error) {
	text := func(name, description string) args.Declared {
		return args.Declared{Name: name, Optional: true, Schema: value.Object{
			{Name: "type", Value: value.String("string")},
			{Name: "maxLength", Value: value.Int(256)},
			{Name: "description", Value: value.String(description)},
		}}
	}
	var provers []string
	for _, t := range g.catalog.WriteTools() {
		if t.Requires != nil {
			provers = append(provers, t.Requires.Provers...)
		}
	}
	schema, problems := args.Compile([]args.Declared{
		text("operation_id", "The operation_id in a write's result or error."),
		text("idempotency_key", "The key that the write was sent with, if you have no operation_id."),
	}, args.Added{Provers: slices.Compact(slices.Sorted(slices.Values(provers))), ProofOptional: true}, g.catalog.Limits)
	if len(problems) > 0 {
		return mcp.Tool{}, fmt.Errorf("declaring %s: %s", catalog.GetOperation, problems[0].Message)
	}
	return mcp.Tool{
		Tool: tool.Tool{
			Name: catalog.GetOperation,
			Description: "Show whether one of your own writes took effect, and its result.\n" +
				"Use when: A write's answer was lost, or was in_progress or outcome_unknown.",
			ReadOnly: true,
		},
		Args: schema,
		Run:  g.getOperation,
	}, nil
}

func (g *generation) getOperation(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error) {
	id, key := value.Text(arguments.Get("operation_id")), value.Text(arguments.Get("idempotency_key"))
	if id == "" && key == "" {
		return tool.Result{}, tool.Errorf(tool.InvalidArguments, "Send operation_id, or the idempotency_key that the write had.")
	}
	report, err := g.executor.journal.Get(ctx, call.Caller, id, key, func(name string) (proved value.Object) {
		if t := g.executor.tools[name]; t != nil && t.Requires != nil {
			proved, _ = g.policy.Open(t.Requires, call.Caller, call.Proof)
		}
		return proved
	})
	if err != nil {
		return tool.Result{}, err
	}
	encoded, err := json.Marshal(report)
	return tool.Result{JSON: encoded}, err
}
