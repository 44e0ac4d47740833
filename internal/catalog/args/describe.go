package args

import (
	"github.com/postern-mcp/postern/internal/value"
)

// Summary is one declared argument, as a person who fills it in sees it.
type Summary struct {
	Name, Description   string
	Required, Sensitive bool
	// Choices is the argument's enum, as texts.
	Choices []string
}

// Summaries describes the declared arguments, in order.
func (s *Schema) Summaries() []Summary {
	var all []Summary
	for _, a := range s.arguments {
		if a.set != nil {
			continue
		}
		summary := Summary{Name: a.Name, Description: value.Text(a.Schema.Get("description")), Required: a.required(), Sensitive: a.Sensitive}
		choices, _ := a.Schema.Get("enum").(value.List)
		for _, choice := range choices {
			if choice != nil {
				summary.Choices = append(summary.Choices, value.Text(choice))
			}
		}
		all = append(all, summary)
	}
	return all
}

// Check says what Parse would say of one argument, whatever the others are.
func (s *Schema) Check(sent value.Field) error {
	r := reading{schema: s}
	if a := s.byName[sent.Name]; a == nil {
		r.refuseUnknown(sent.Name)
	} else {
		r.read(a, value.Object{sent})
	}
	return r.err()
}

// CompilePrompt is Compile for a prompt. Its arguments come from a form, so an
// empty one counts as absent.
func CompilePrompt(declared []Declared, within value.Limits) (*Schema, []Problem) {
	s, problems := Compile(declared, Added{}, within)
	if s != nil {
		s.ofPrompt = true
	}
	return s, problems
}

// owner is what an error calls the thing that takes the arguments.
func (s *Schema) owner() string {
	if s.ofPrompt {
		return "prompt"
	}
	return "tool"
}
