package catalog

import (
	"cmp"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
)

// mostEffects keeps a task a task. What needs more is a workflow.
const mostEffects = 16

// Stage is the place of one effect in a task. Its Tool has that effect and the steps
// around it, so it runs as any write with one effect does. So does its undo.
type Stage struct {
	// Name is the id of the step that changes something.
	Name string
	// Last is set on the stage that makes the task's result.
	Last bool
	// Undo is nil if the effect cannot be taken back, and in an undo's own Stage.
	Undo *Tool
	// Reads lists the stages whose replies it needs, and ResultReads those that the result needs.
	Reads, ResultReads []int
	// Keeps is what may yet be read of the replies so far, once it has run.
	Keeps Uses
	// MayBeResult is set if the result is made of the last reply, and `when` could skip every later step.
	MayBeResult bool

	task *Tool
}

// effectEnds returns the index after each effect's last step. A transaction also takes
// in the checks and queries that follow it, since their refusal can still roll it back.
func (t *Tool) effectEnds() (ends []int) {
	var open *Credential
	for i, step := range t.Steps {
		switch changes := step.change() == spec.Certain; {
		case changes && step.Credential != open:
			if ends, open = append(ends, i+1), nil; step.Credential.Service.Backend.Database {
				open = step.Credential
			}
		case changes, open != nil && ends[len(ends)-1] == i && (step.Credential == open || step.Credential == nil):
			ends[len(ends)-1] = i + 1
		}
	}
	return ends
}

// divide makes a stage of each effect. Steps after the last effect belong to it.
func (t *Tool) divide() {
	// With one effect an upstream's other tools are taken for reads. Here any may be a change.
	for _, step := range t.Steps {
		step.meant = step.meant || step.change() == spec.Possible
	}
	ends := t.effectEnds()
	switch ends[len(ends)-1] = len(t.Steps); {
	case len(ends) > mostEffects:
		t.declared.Errorf("this tool has %d effects, and may have %d; make it smaller, or have it start a workflow", len(ends), mostEffects)
	case len(ends) > 1 && t.Settle != nil:
		t.Settle.LookUp.declared.Errorf("this tool has several effects; move `settle` into the step that it is for")
	}
	start := 0
	for _, end := range ends {
		t.Stages = append(t.Stages, t.stage(start, end))
		start = end
	}
	t.Effect, t.Plan.PreviewInEffect = t.Stages[0].Effect, t.Stages[0].Plan.PreviewInEffect
	t.traceReplies()
}

func (t *Tool) stage(start, end int) *Tool {
	stage := *t
	stage.Stages, stage.Steps, stage.Stage = nil, t.Steps[start:end], &Stage{Last: end == len(t.Steps), task: t}
	if start > 0 {
		stage.Preview = nil
	}
	if !stage.Stage.Last {
		stage.Returns = Returns{}
	}
	if len(t.effectEnds()) > 1 {
		stage.Settle = nil
	}
	stage.findEffect()
	stage.planSessions()

	changes := slices.DeleteFunc(slices.Clone(stage.Steps), func(s *Step) bool { return !s.Changes })
	named := changes[max(0, slices.IndexFunc(changes, func(s *Step) bool { return identifier.MatchString(s.ID) }))]
	stage.Stage.Name = cmp.Or(named.ID, unnamed(slices.Index(t.Steps, named)))
	undos := stage.undos()
	if undos == nil {
		return &stage
	}
	undo := &Tool{
		Tool: t.Tool, Service: t.Service, Args: t.Args, Errors: t.Errors, Timeout: t.Timeout, MaxBytes: t.MaxBytes, declared: t.declared,
		Gates: Gates{SensitivePreview: t.SensitivePreview}, Returns: Returns{Sensitive: t.Returns.Sensitive},
		Steps: undos, Stage: &Stage{Name: stage.Stage.Name, task: t},
	}
	for _, step := range undos {
		step.IfRan = step.Undoes.When != nil && len(changes) > 1
	}
	if len(undo.effectEnds()) > 1 {
		undos[0].declared.Errorf("this `undo` and that of an earlier step of its transaction would change two things; give them one database login, or keep one")
	}
	undo.traceUses()
	undo.findEffect()
	undo.planSessions()
	stage.Stage.Undo = undo
	return &stage
}

// traceReplies works out which replies each stage needs, and which the chain must keep for later ones.
func (t *Tool) traceReplies() {
	r := t.Returns
	result := r.uses()
	// A list looks in its whole reply for signs of other pages, and a proof counts the rows.
	if r.Kind == List {
		result = append(result, wholeReplies(r.At.Uses())...)
	}
	if t.Proves != nil {
		result = slices.Concat(result, wholeReplies(t.Proves.Values.Uses()), wholeReplies(r.At.Uses()))
	}
	showsLast := t.Proves != nil || r.Kind == List || (r.At == nil && (r.Kind != One || r.Fields == nil || result.Touch("item")))
	if showsLast {
		result = append(result, expr.Path{"steps", "last"})
	}
	// An undo, and a rule of `errors`, may come at any time.
	always := t.laterUses()
	for _, rule := range t.Errors {
		always = slices.Concat(always, withoutLast(rule.If.Uses()), withoutLast(rule.Message.Uses()))
	}
	var later Uses
	mayBeResult := showsLast
	for i, stage := range slices.Backward(t.Stages) {
		s := stage.Stage
		read, isSure := stage.earlierUses()
		s.Keeps, s.Reads, s.MayBeResult = slices.Concat(always, later), t.stagesRead(i, read), mayBeResult && !s.Last
		if s.Last {
			if isSure {
				result = withoutLast(result)
			}
			s.ResultReads, later = t.stagesRead(i, result), result
		}
		if s.Undo != nil {
			s.Undo.Stage.Reads = t.stagesRead(i+1, stage.undoUses())
		}
		later, mayBeResult = slices.Concat(later, read), mayBeResult && !isSure
	}
}

func wholeReplies(read Uses) (replies Uses) {
	for _, path := range read {
		if path[0] == "steps" {
			replies = append(replies, path[:min(2, len(path))])
		}
	}
	return replies
}

// earlierUses is what a stage reads that may come from before it. It reports whether a request of its own is sure to run.
func (t *Tool) earlierUses() (read Uses, isSure bool) {
	for _, step := range t.Steps {
		own := step.uses()
		if isSure {
			own = withoutLast(own)
		}
		read = slices.Concat(read, own, withoutLast(step.SucceededIf.Uses()), step.settle.uses())
		isSure = isSure || (step.Credential != nil && step.When == nil)
	}
	return read, isSure
}

// stagesRead returns those of the first so many stages whose replies the paths read.
func (t *Tool) stagesRead(count int, read Uses) (stages []int) {
	readsLast := read.Touch("steps", "last")
	for i, stage := range slices.Backward(t.Stages[:count]) {
		if readsLast || slices.ContainsFunc(stage.Steps, func(s *Step) bool { return s.ID != "" && read.Touch("steps", s.ID) }) {
			stages = append(stages, i)
		}
		_, isSure := stage.earlierUses()
		readsLast = readsLast && !isSure
	}
	return stages
}

// ChangedServices names, once each, the services that the tool's effects change.
func (t *Tool) ChangedServices() []string {
	names := []string{t.Effect.Service.Name}
	for _, stage := range t.Stages {
		if name := stage.Effect.Service.Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
