package operation

import (
	"context"
	"iter"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

var (
	writes         = telemetry.Counter("postern.writes", "{call}", "Calls of write tools, by how they ended.")
	unknowns       = telemetry.Counter("postern.unknown_outcomes", "{operation}", "Writes that this replica recorded as unknown, whichever replica ran them.")
	contradictions = telemetry.Counter("postern.contradicted_outcomes", "{operation}", "Late results that overturned how a write was settled.")
)

// replayedStatus is how a call ends that an earlier success answers.
const replayedStatus = "replayed"

// usualRefusals are the reasons, beside the endpoint's, that start at zero.
var usualRefusals = []tool.Code{
	tool.Unavailable, tool.KeyConflict, tool.DuplicateSuspected, tool.InProgress, tool.Busy,
	tool.DependencyFailed, tool.OutcomeUnknown, tool.OverBudget, tool.PrerequisiteRequired, tool.ConfirmationRequired,
	tool.Declined, tool.ApprovalRequired, tool.ApprovalDenied, tool.Stale, tool.ConnectionRequired,
}

// StartCounting puts the counters at zero, since a series that is born at one shows no increase.
func StartCounting(ctx context.Context, tools iter.Seq[string]) {
	for name := range tools {
		for _, ending := range []Status{Succeeded, Failed, NotExecuted, Unknown, PartlyDone, Undone, replayedStatus, refusedStatus} {
			writes.Add(ctx, 0, endedAs(name, ending))
		}
		unknowns.Add(ctx, 0, ofTool(name))
		contradictions.Add(ctx, 0, ofTool(name))
	}
	for _, code := range usualRefusals {
		telemetry.MayRefuse(string(code))
	}
}

func (a *Attempt) count(ending Status) {
	writes.Add(a.journal.life, 1, endedAs(a.Tool.Name, ending))
}

const toolName = attribute.Key("gen_ai.tool.name")

func ofTool(name string) metric.AddOption { return metric.WithAttributes(toolName.String(name)) }

func endedAs(name string, ending Status) metric.AddOption {
	return metric.WithAttributes(toolName.String(name), attribute.String("outcome", string(ending)))
}
