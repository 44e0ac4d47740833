package catalog

import "slices"

// traceUses gathers what the tool reads, and lets the database page each
// query whose rows nothing else needs in full.
func (t *Tool) traceUses() {
	t.Uses = t.Returns.uses()
	if t.Proves != nil {
		// A proof counts the rows of its check, so it needs them all.
		t.Uses = slices.Concat(t.Uses, t.Proves.Values.Uses(), Uses{{"steps", "last", "rows"}})
	}
	// What only words an error, or only sees a refusal, does not need a success to be JSON.
	lastBodyIsRead := t.Uses.Touch("steps", "last", "body")
	for _, rule := range t.Errors {
		t.Uses = slices.Concat(t.Uses, rule.If.Uses(), rule.Message.Uses())
		lastBodyIsRead = lastBodyIsRead || (rule.mayMatchSuccess() && Uses(rule.If.Uses()).Touch("steps", "last", "body"))
	}
	t.Uses = append(t.Uses, t.laterUses()...)
	final := t.lastRequest()
	for _, step := range slices.Backward(t.Steps) {
		t.Uses = append(t.Uses, step.SucceededIf.Uses()...)
		// An earlier step's if_none is a check, which no cursor may get past.
		isCheck := step.IfNone != nil && step != final
		step.Needed = isCheck || t.Uses.Touch("steps", "last") || (step.ID != "" && t.Uses.Touch("steps", step.ID))
		step.FetchesPage = step == final && step.requestUses().Touch("page")
		step.ReadsBody = lastBodyIsRead || t.Uses.Touch("steps", step.ID, "body")
		// What is read as steps.last further on is this step's, or an earlier one's if this may not run.
		lastBodyIsRead = step.uses().Touch("steps", "last", "body") || (lastBodyIsRead && (step.backend == nil || step.When != nil))
		t.Uses = append(t.Uses, step.uses()...)
	}
}

// CanTurnPage reports whether a tool that names `page` can ask for any but the first.
func (t *Tool) CanTurnPage() bool {
	return t.Uses.Touch("page", "number") || t.Uses.Touch("page", "offset") || t.Returns.Next != nil
}

func (t *Tool) checkPaging() {
	paged := t.Uses.Touch("page")
	sent := func(path ...string) bool {
		return slices.ContainsFunc(t.Steps, func(step *Step) bool { return step.requestUses().Touch(path...) })
	}
	switch {
	case paged && t.Returns.Kind != List:
		t.declared.Errorf("`page` is for tools that return a list; remove it, or set `returns.kind` to list")
	case paged && !sent("page"):
		t.declared.Errorf("`page` is read but never sent, so every page would be the same; use it in the request, or remove it")
	case paged && len(t.Returns.Sums) > 0:
		t.declared.Errorf("`sums` needs the whole list, and this tool fetches one `page` of it; remove one of them")
	case t.Returns.Next != nil && !sent("page", "token"):
		t.declared.Errorf("`returns.next` is never sent back; use `page.token` in the request")
	}
}
