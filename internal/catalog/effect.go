package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Effect is one change of a backend, which succeeds or fails as a whole: a
// single request, or adjacent SQL under one credential.
type Effect struct {
	*Credential
}

// Receipt names the table in which the effect leaves a receipt, or is empty.
func (e *Effect) Receipt() string {
	if e.Service.Receipts == "" {
		return ""
	}
	return e.String() + " " + e.Service.Receipts
}

// change is how likely the step is to be meant as a change.
func (s *Step) change() spec.Change {
	switch {
	case s.Request != nil && s.Request.Change() == spec.Certain && s.backend.Database:
		return spec.Certain // No `safe` can make a read of an UPDATE.
	case s.Safe || s.backend == nil:
		return spec.Never
	case s.Go != nil || s.meant:
		return spec.Certain
	default:
		return s.Request.Change()
	}
}

// findEffects settles what a write tool changes, and completes its Plan. n holds the tool's keys.
func (t *Tool) findEffects(n *yamldoc.Node) {
	switch {
	case t.changingStep() < 0:
		t.declared.Errorf("no step of this tool can change anything; move it under `read`")
		return
	case len(t.effectEnds()) > 1 || t.undos() != nil:
		t.divide()
	default:
		t.findEffect()
	}
	t.plan(n)
}

// findEffect settles which steps are the one effect of a tool, or of a task's stage.
func (t *Tool) findEffect() {
	at := t.changingStep()
	chosen := t.Steps[at]
	t.Effect = &Effect{Credential: chosen.Credential}
	isTransaction := t.Effect.Service.Backend.Database
	for i, step := range t.Steps {
		if i == at || (isTransaction && step.Credential == chosen.Credential) {
			step.Effect = t.Effect
		}
		switch {
		case step.settle != nil && (step.Effect == nil || t.Settle != nil):
			step.settle.LookUp.declared.Errorf("`settle` belongs once to the step that changes something; move it there, or remove it")
		case step.settle != nil:
			t.Settle = step.settle
		case i > at && chosen.change() == spec.Possible && step.change() != spec.Never && step.backend.Database:
			step.declared.Errorf("either this statement or the upstream's tool before it may be the change; give the one that only reads `safe: true`")
		case i > at && !isTransaction && (step.FailIf != nil || step.IfNone != nil || step.SucceededIf != nil):
			step.declared.Errorf("this would refuse a call whose request has already taken effect; move it before that step, or use `errors`")
		}
	}
	t.markChanges()
	t.checkSettle()
	// A task goes on past a transaction that `when` skips, where the preview would not be checked.
	isSure := t.Stage == nil || t.Stage.Last || slices.ContainsFunc(t.Steps, func(s *Step) bool { return s.Effect != nil && s.When == nil })
	if isTransaction && isSure && t.Preview != nil && t.Preview.Steps[0].Credential == chosen.Credential {
		t.Plan.PreviewInEffect, t.Preview.Steps[0].Guards = true, true
	}
}

// changingStep is the first step that is certain to change. Failing that it is
// the last of the likeliest: an upstream's tool, or else a SELECT or a GET.
func (t *Tool) changingStep() int {
	at, likeliest := -1, spec.Unlikely
	for i, step := range t.Steps {
		if likeliest != spec.Certain && step.change() >= likeliest {
			at, likeliest = i, step.change()
		}
	}
	return at
}

// markChanges marks the effect's steps that are certain to change. If none is, one of its
// queries must be the change, so all are marked, unless a `when` could skip just that one.
func (t *Tool) markChanges() {
	candidates := slices.DeleteFunc(slices.Clone(t.Steps), func(s *Step) bool { return s.Effect == nil || s.change() == spec.Never })
	inDoubt := len(candidates) > 1 && slices.ContainsFunc(candidates, func(s *Step) bool { return s.When != nil || s.change() == spec.Certain })
	for _, step := range candidates {
		step.Changes = step.change() == spec.Certain || !inDoubt
	}
}

// planSessions notes where each session that only reads is last used, so that
// no connection is held through a later step's wait. An effect's session lasts
// to the tool's end, since any later refusal must roll it back.
func (t *Tool) planSessions() {
	last := map[*Credential]int{}
	for i, step := range t.Steps {
		if step.Effect == nil {
			last[step.Credential] = i
		}
	}
	for _, step := range t.Steps {
		if step.SessionEnd = last[step.Credential]; step.Effect != nil {
			step.SessionEnd = len(t.Steps)
		}
	}
}
