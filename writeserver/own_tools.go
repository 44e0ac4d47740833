package writeserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// longestWait is under the 30 s after which many proxies give up on a request.
const longestWait = 25 * time.Second

// ownTools are the write server's own, which every caller has.
func (g *generation) ownTools() (own []mcp.Tool, err error) {
	var provers []string
	approvals := slices.Contains(g.catalog.OwnTools(), catalog.Withdraw)
	for _, t := range g.catalog.WriteTools() {
		if t.Requires != nil {
			provers = append(provers, t.Requires.Provers...)
		}
	}
	added := args.Added{Provers: slices.Compact(slices.Sorted(slices.Values(provers))), ProofOptional: true}
	add := func(t mcp.Tool, declared ...args.Declared) {
		var problems []args.Problem
		if t.Args, problems = args.Compile(declared, added, g.catalog.Limits); len(problems) > 0 {
			err = fmt.Errorf("declaring %s: %s", t.Name, problems[0].Message)
		}
		own = append(own, t)
	}
	key := textArgument("idempotency_key", "The key that the write was sent with, if you have no id.")
	request := textArgument("approval_id", "The approval_id of a write that waits for a person.")
	get := []args.Declared{textArgument("operation_id", "The operation_id in a write's result or error."), key, waitArgument}
	when := "A write's answer was lost, or was in_progress or outcome_unknown."
	if approvals {
		get, when = append(get, request), "A write's answer was lost, or was approval_required, in_progress or outcome_unknown."
	}
	add(mcp.Tool{Run: g.getOperation, Tool: tool.Tool{
		Name: catalog.GetOperation, ReadOnly: true,
		Description: "Show whether one of your own writes took effect, and its result.\nUse when: " + when,
	}}, get...)
	if approvals {
		add(mcp.Tool{Run: g.withdrawRequest, Tool: tool.Tool{
			Name:        catalog.Withdraw,
			Description: "Withdraw one of your own requests for approval, so that its write never runs.\nUse when: The user no longer wants a write that waits for a person.",
		}}, request, key)
	}
	return own, err
}

func textArgument(name, description string) args.Declared {
	return args.Declared{Name: name, Optional: true, Schema: value.Object{
		{Name: "type", Value: value.String("string")},
		{Name: "maxLength", Value: value.Int(256)},
		{Name: "description", Value: value.String(description)},
	}}
}

var waitArgument = args.Declared{Name: "wait", Optional: true, Schema: value.Object{
	{Name: "type", Value: value.String("number")},
	{Name: "minimum", Value: value.Int(0)},
	{Name: "maximum", Value: value.Int(int64(longestWait / time.Second))},
	{Name: "description", Value: value.String("Seconds to wait for it to end.")},
}}

func (g *generation) getOperation(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error) {
	operationID, approvalIDs, err := g.named(ctx, call, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	seconds, _ := strconv.ParseFloat(value.Text(arguments.Get("wait")), 64) // Absent is 0.
	until := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		p := progress{Request: approval.Request{Status: approval.Started}}
		if operationID != "" {
			p.write, err = g.executor.journal.Get(ctx, g.viewer(call), operationID)
		} else {
			p, err = g.follow(ctx, g.viewer(call), approvalIDs[0])
		}
		if err != nil {
			return tool.Result{}, err
		}
		if left := time.Until(until); p.over() || left <= 0 || !wait.For(ctx, min(delay, left)) {
			return g.report(p)
		}
	}
}

func (g *generation) withdrawRequest(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error) {
	_, approvalIDs, err := g.named(ctx, call, arguments)
	if err != nil || len(approvalIDs) == 0 {
		return tool.Result{}, cmp.Or(err, error(operation.NotFound()))
	}
	// A key that was sent with other arguments before has other requests, and none of them may run.
	var p progress
	for _, id := range slices.Backward(approvalIDs) {
		if p, err = g.withdraw(ctx, g.viewer(call), id); err != nil && tool.AsError(err).Code == tool.Unavailable {
			break
		}
	}
	switch {
	case err != nil:
		return tool.Result{}, err
	case p.Status == approval.Started:
		tooLate := tool.Errorf(tool.Rejected, "The request was approved and its write started, so it cannot be withdrawn. postern_get_operation has the outcome.")
		tooLate.OperationID = p.OperationID
		return tool.Result{}, tooLate
	default:
		return g.report(p)
	}
}

// named returns the ids that a call of one of these tools gives, or that its key stands for.
func (g *generation) named(ctx context.Context, call tool.Call, arguments value.Object) (operationID string, approvalIDs []string, _ error) {
	operationID, approvalID := value.Text(arguments.Get("operation_id")), value.Text(arguments.Get("approval_id"))
	switch key := value.Text(arguments.Get("idempotency_key")); {
	case operationID != "" || approvalID != "":
		return operationID, []string{approvalID}, nil
	case key == "":
		return "", nil, tool.Errorf(tool.InvalidArguments, "Send the id from the write's answer, or the idempotency_key that the write had.")
	default:
		return g.executor.journal.Find(ctx, g.viewer(call), key, slices.Values(g.catalog.WriteTools()))
	}
}

func (g *generation) viewer(call tool.Call) operation.Viewer {
	return operation.Viewer{Caller: call.Caller, Proof: func(name string) (proved value.Object) {
		if t := g.executor.tools[name]; t != nil && t.Requires != nil {
			proved, _ = g.policy.Open(t.Requires, call.Caller, call.Proof)
		}
		return proved
	}}
}

// requestReport is what a caller is told of a request that has no operation.
type requestReport struct {
	ApprovalID string `json:"approval_id"`
	Tool       string `json:"tool"`
	Status     string `json:"status"`
	URL        string `json:"url,omitzero"`
	ExpiresAt  string `json:"expires_at,omitzero"`
	// Missing is how many more people must approve.
	Missing int       `json:"approvals_needed,omitzero"`
	Code    tool.Code `json:"code,omitzero"`
	Reason  string    `json:"reason,omitzero"`
	Hint    string    `json:"hint"`
}

func (g *generation) report(p progress) (result tool.Result, err error) {
	if p.Status == approval.Started {
		result.JSON, err = json.Marshal(p.write)
		return result, err
	}
	r := requestReport{ApprovalID: p.ID, Tool: p.Tool, Status: string(p.Status), Hint: p.refusal.Message}
	switch p.Status {
	case approval.Pending:
		r.Status, r.Missing = "waiting_for_approval", p.Needs-len(p.Decisions)
		r.URL, r.ExpiresAt = g.approvals.Link(p.ID), p.Expires.UTC().Format(time.RFC3339)
		r.Hint = "Nothing is done yet. A person decides it at the url."
	case approval.Denied:
		r.Reason, r.Hint = p.Decisions[len(p.Decisions)-1].Reason, "A person denied it, so nothing was done. Tell the user their reason. Do not look for a way around it."
	case approval.NotRun:
		r.Hint = "It was approved, but then refused, so nothing was done. Tell the user why."
	case approval.Outdated:
		r.Status, r.Code = string(approval.NotRun), p.refusal.Code
	}
	if p.Obstacle != nil {
		r.Code, r.Reason = p.Obstacle.Code, p.Obstacle.Message
	}
	if !p.shown && r.Reason != "" {
		r.Reason, r.Hint = "", "Nothing was done. The reason is shown only with a proof and a sign-in like those that the request was made under."
	}
	result.JSON, err = json.Marshal(r, value.Lenient)
	return result, err
}
