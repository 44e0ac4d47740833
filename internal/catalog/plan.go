package catalog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Plan is what the write path needs to know of a write tool, worked out once at load.
type Plan struct {
	// Behaviour is a digest of all that the tool does, and of none of its wording.
	// An approval, a confirmation and a resend hold only while it stays the same.
	Behaviour string
	// Facts is what the steps, binds, locks, result and `about` read of `caller` and `proof`.
	// Beside the arguments, these tell one call from another.
	Facts Uses
	// Longest is the most time that one call can spend at its backends.
	Longest time.Duration
	// Resendable is set if recovery may send the effect again.
	Resendable bool
	// NeedsToken is set if a credential needs the caller's live token, so that nothing runs without the caller.
	NeedsToken bool
	// PreviewInEffect is set if the preview's last run is in the effect's transaction.
	PreviewInEffect bool
}

// plan completes the Plan of a write tool whose effect is known. n holds the tool's keys.
func (t *Tool) plan(n *yamldoc.Node) {
	p := &t.Plan
	p.NeedsToken = t.needsCallersToken() || (t.Preview != nil && t.Preview.needsCallersToken())
	p.Behaviour, p.Facts, p.Resendable, p.Longest = t.behaviour(n), t.facts(), t.Stages == nil && t.resendable(), t.Timeout
	for i, stage := range t.Stages {
		if i > 0 {
			p.Longest += t.Timeout
		}
		for _, part := range []*Tool{stage, stage.Stage.Undo} {
			if part != nil {
				part.Plan.Behaviour, part.Plan.Resendable, part.Plan.NeedsToken = p.Behaviour, part.resendable(), part.needsCallersToken()
				p.NeedsToken = p.NeedsToken || part.Plan.NeedsToken
			}
		}
		if stage.Stage.Undo != nil && !stage.Stage.Last {
			p.Longest += t.Timeout
		}
	}
	if t.Preview != nil {
		p.Longest += t.Timeout
		if !p.PreviewInEffect {
			p.Longest += t.Timeout
		}
	}
}

func (t *Tool) facts() Uses {
	// A result that is made of a claim, and above all a proof, must not be replayed under another.
	steps, read := slices.Concat(t.Steps, t.undos()), Uses(slices.Concat(t.Returns.At.Uses(), t.Returns.Fields.Uses()))
	if t.Proves != nil {
		read = append(read, t.Proves.Values.Uses()...)
	}
	if t.Preview != nil {
		steps, read = slices.Concat(steps, t.Preview.Steps), append(read, t.Preview.Returns.uses()...)
	}
	for _, step := range steps {
		read = slices.Concat(read, step.When.Uses(), step.FailIf.Uses(), step.requestUses())
	}
	for _, lock := range t.Locks {
		read = append(read, lock.Uses()...)
	}
	for _, named := range t.About {
		read = append(read, named.Uses()...)
	}
	read = slices.DeleteFunc(read, func(p expr.Path) bool { return p[0] != "caller" && p[0] != "proof" })
	slices.SortFunc(read, slices.Compare)
	return slices.CompactFunc(read, slices.Equal)
}

// resendable needs an API that honours a key, and a request that comes out the same without the caller.
func (t *Tool) resendable() bool {
	// A task keeps its preview, and the replies from before the stage.
	first := slices.IndexFunc(t.Steps, func(s *Step) bool { return s.Credential != nil })
	mayDiffer := func(s *Step) bool {
		return s.Effect != nil && (s.Go != nil || (s != t.Steps[first] && s.requestUses().Touch("steps")))
	}
	return t.Effect.Service.Idempotency != nil && (t.Stage != nil || !t.Uses.Touch("preview")) && !t.needsCallersToken() && !slices.ContainsFunc(t.Steps, mayDiffer)
}

// behaviour covers the address of each service that the tool reaches, beside its own keys.
func (t *Tool) behaviour(n *yamldoc.Node) string {
	keys, _ := n.Value().(value.Object)
	keys = keys.Without("does", "use_when", "not_for", "waive", "imported")
	for _, path := range wording {
		keys, _ = unworded(keys, path).(value.Object)
	}
	declared, _ := keys.Get("args").(value.Object)
	for _, argument := range declared {
		schema, _ := argument.Value.(value.Object)
		declared = declared.With(argument.Name, args.Unworded(schema))
	}
	covered := value.List{keys.With("args", declared)}
	for _, step := range t.AllSteps() {
		if step.Credential != nil {
			covered = append(covered, step.Credential.Service.address)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(value.Canonical(covered)))[:32]
}

// wording is where a tool has text that only people and models read. A path goes through each item of a list.
var wording = [][]string{
	{"if_none"}, {"steps", "if_none"}, {"preview", "if_none"}, {"steps", "message"},
	{"errors", "message"}, {"allow", "else"}, {"approval", "summary"}, {"returns", "more"},
}

// unworded removes the text at a path. It leaves `if_none` as a key, since having one makes a step a check.
func unworded(v value.Value, path []string) value.Value {
	switch v := v.(type) {
	case value.List:
		items := make(value.List, len(v))
		for i, item := range v {
			items[i] = unworded(item, path)
		}
		return items
	case value.Object:
		switch inner, found := v.Lookup(path[0]); {
		case !found:
		case len(path) > 1:
			return v.With(path[0], unworded(inner, path[1:]))
		case path[0] == "if_none":
			return v.With(path[0], nil)
		default:
			return v.Without(path[0])
		}
	}
	return v
}
