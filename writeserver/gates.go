package writeserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// passGates decides whether a call that is no retry may run. A person is asked
// last, so that nobody approves what would be refused anyway.
func (c *call) passGates(ctx context.Context) (terms operation.Terms, err error) {
	ctx, span := telemetry.Start(ctx, "gates pass")
	defer func() { span.End(err) }()
	if err := c.throttle(ctx); err != nil {
		return terms, err
	}
	if c.in.Preview, err = c.effects.Preview(ctx, c.tool, c.in); err != nil {
		return terms, err
	}
	if err := gate.AllowPreview(ctx, c.tool, c.in); err != nil {
		return terms, err
	}
	if err := c.budget(ctx, &terms); err != nil {
		return terms, err
	}
	if err := c.confirm(ctx, &terms); err != nil {
		return terms, err
	}
	return terms, c.approve(ctx, &terms)
}

// throttle counts the call once, however often it waits and starts again.
func (c *call) throttle(ctx context.Context) error {
	if c.counted {
		return nil
	}
	err := c.gates.Throttle(ctx, c.tool, c.in)
	c.counted = err == nil
	return err
}

// previewAgain runs under the locks, so that what the gates saw is what the write acts on.
func (c *call) previewAgain(ctx context.Context, terms *operation.Terms) error {
	if c.tool.Preview == nil {
		return nil
	}
	if err := c.attempt.Fence(ctx, terms); err != nil {
		return err
	}
	now, err := c.effects.Preview(ctx, c.tool, c.in)
	if err != nil && tool.AsError(err).Retry == tool.SameCall {
		return err
	}
	if err != nil || !value.Equal(now, c.in.Preview) {
		return tool.Errorf(tool.Stale, "What this call acts on changed while it was being checked, so it did nothing. Look again, and send it again if it is still right.").Because(err)
	}
	return nil
}

func (c *call) budget(ctx context.Context, terms *operation.Terms) error {
	for _, budget := range c.tool.Budgets {
		account := value.List{value.String(c.tool.Name), value.String(c.Caller.Principal()), nil}
		if budget.ByAll {
			account[1] = nil
		}
		charge := operation.Charge{Amount: "1", Max: budget.Max, Per: budget.Per, Limit: fmt.Sprint(budget.Max, " calls")}
		if budget.Sum != nil {
			v, err := budget.Sum.Optional(ctx, c.in.Vars())
			charge.Amount, _ = v.(value.Number)
			if amount, ok := charge.Amount.Decimal(); !ok || amount.Sign() < 0 {
				return tool.Errorf(tool.OverBudget, "The amount of this call is negative or missing, so it cannot be counted against its limit and did nothing. Check the arguments.").Because(err)
			}
			account[2], charge.Limit = value.String(budget.Sum.String()), fmt.Sprint("a total of ", budget.Max)
		}
		charge.Account = string(value.JSON(account))
		terms.Charges = append(terms.Charges, charge)
	}
	return c.attempt.CheckBudgets(ctx, terms.Charges)
}

func (c *call) approve(ctx context.Context, terms *operation.Terms) error {
	rule := c.tool.Approval
	if rule == nil {
		return nil
	}
	if rule.When != nil {
		needed, err := rule.When.Holds(ctx, c.in.Vars())
		if err != nil {
			return tool.Errorf(tool.Forbidden, "It cannot be told whether this call needs an approval, so it did nothing. Tell the user.").Because(err)
		}
		if !needed {
			return nil
		}
	}
	return c.attempt.Ask(ctx, func(ctx context.Context, _ operation.Chain) error {
		permit, err := c.approvals.Require(ctx, approval.Call{
			Tool: c.tool, Input: c.in, Binding: c.binding(), Previews: c.previewDigests(),
			Record: c.attempt.Record(), Unanswered: c.attempt.Unanswered,
		})
		terms.Permits = append(terms.Permits, permit)
		return err
	})
}

// binding is what a confirmation or an approval is for: the caller, the tool
// as it is defined, the arguments, all that the proof vouches for, and those
// of the caller's claims that choose the approver or are shown to them.
func (c *call) binding() string {
	var claims value.Object
	if rule := c.tool.Approval; rule != nil {
		claims = callerFacts(slices.Concat(rule.By.Uses(), rule.Summary.Uses()), c.Caller)
	}
	return string(value.Canonical(value.List{
		value.String(c.Caller.Principal()), value.String(c.tool.Name), value.String(c.tool.Digest), c.meaning, c.in.Proof, claims,
	}))
}

func (c *call) previewDigests() []string {
	return c.secrets.Digests("preview", string(value.Canonical(c.in.Preview)))
}
