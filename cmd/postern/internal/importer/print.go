package importer

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

const advice = "Imported tools mirror their source. To make good ones, give each a `use_when`, remove the arguments that " +
	"a model need not choose, and keep only the useful fields with `returns`. `postern check` says what is left to do. " +
	"Leave each `imported` as it is: by those, `postern import --update` tells what the source has changed."

// print returns the catalog, and the variables that it reads.
func (o *Offer) print(tools []Tool) (text string, variables []string) {
	variable := func(side string) Variable {
		return func(suffix string) value.Value {
			name := variableName(o.Service, side, suffix)
			if !slices.Contains(variables, name) {
				variables = append(variables, name)
			}
			return value.Object{{Name: "env", Value: value.String(name)}}
		}
	}
	var p page
	p.comment(0, advice)
	p.line(0, "services:")
	p.line(1, scalar(o.Service, true)+":")
	if description := Plain(o.source.Description, longestNote); description != "" {
		p.entry(2, "description:", value.String(description))
	} else {
		p.comment(2, "description: (what the model can reach through this service)")
	}
	p.block(2, o.source.Address(variable("")))
	if seen := o.Seen(); seen != "" {
		p.entry(2, "imported:", value.String(seen))
	}

	sides := slices.DeleteFunc([]string{Read, Write}, func(side string) bool {
		return !slices.ContainsFunc(tools, func(t Tool) bool { return t.Side == side })
	})
	o.printCredentials(&p, sides, tools, variable)
	for _, side := range sides {
		p.side(side, tools)
	}
	return p.String(), variables
}

func variableName(service, side, suffix string) string {
	name := strings.ToUpper(stem(service+" "+side+" "+suffix, longestSummary))
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	return name
}

// AddressOf returns the address as the draft of a service with this name has it.
func (s *Source) AddressOf(service string) value.Object {
	return s.Address(func(suffix string) value.Value {
		return value.Object{{Name: "env", Value: value.String(variableName(service, "", suffix))}}
	})
}

func (p *page) side(side string, tools []Tool) {
	p.line(0, "")
	if side == Write {
		p.comment(2, "Put a gate on each write that matters: `allow`, `confirm`, `budget` or `approval`.")
	}
	p.line(2, side+":")
	first := true
	for _, t := range tools {
		if t.Side != side {
			continue
		}
		if !first {
			p.line(0, "")
		}
		first = false
		p.tool(t)
	}
}

func (p *page) tool(t Tool) {
	p.line(3, scalar(t.Key, true)+":")
	for _, note := range t.Notes {
		p.comment(4, "Note: "+note)
	}
	p.entry(4, "does:", value.String(t.draft.Does))
	p.comment(4, "use_when: (what the user wants, when this is the tool to pick)")
	if t.draft.Login != nil {
		p.line(4, "credential: "+t.credential())
	}
	if len(t.draft.arguments) > 0 {
		p.line(4, "args:")
		p.block(5, t.draft.arguments)
	}
	p.block(4, t.draft.Keys)
	p.entry(4, "imported:", value.String(t.Record()))
}
