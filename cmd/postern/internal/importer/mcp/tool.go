package mcp

import (
	"cmp"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/value"
)

func candidate(tool upstream.Listed) importer.Candidate {
	annotations, _ := tool.Definition.Get("annotations").(value.Object)
	description := cmp.Or(text(tool.Definition, "description"), text(tool.Definition, "title"), text(annotations, "title"))
	c := importer.Candidate{ID: tool.Name, Summary: description, Reads: tool.ReadOnly, Pin: tool.Pin}
	c.Parts = []importer.Part{
		{Name: "description", Value: value.String(description), Shapes: "does"},
		{Name: "inputSchema", Value: tool.Definition.Get("inputSchema"), Shapes: "args", Pinned: true},
		{Name: "outputSchema", Value: tool.Definition.Get("outputSchema"), Pinned: true},
		{Name: "annotations", Value: tool.Definition.Get("annotations"), Pinned: true},
	}
	if tool.Flaw != "" {
		c.LeftOut = "it " + tool.Flaw
	}
	c.Fill = func(d *importer.Draft) error {
		step := value.Object{{Name: "tool", Value: value.String(tool.Name)}}
		if arguments := declare(d, tool.Definition.Get("inputSchema")); arguments != nil {
			step = step.With("args", arguments)
		}
		d.Keys = value.Object{{Name: "mcp", Value: step.With("pin", value.String(tool.Pin))}}
		if !tool.ReadOnly && annotations.Get("destructiveHint") == value.Bool(false) {
			d.Keys = d.Keys.With("destructive", value.Bool(false))
		}
		if _, declared := annotations.Get("readOnlyHint").(value.Bool); !declared {
			d.Notef("it does not declare readOnlyHint, so it is under `write`")
		}
		return nil
	}
	return c
}

// declare adds the arguments, the required ones first, and returns the step's `args`.
func declare(d *importer.Draft, schema value.Value) value.Value {
	resolve := importer.Within(schema)
	params, apart := importer.Properties(schema, "upstream", resolve)
	if !apart {
		d.Notef("its parameters cannot be told apart at the top of a schema, so they are inside `input`")
		object := value.Object{{Name: "type", Value: value.String("object")}, {Name: "allOf", Value: value.List{schema}}}
		whole, _ := d.Add(importer.Param{Name: "input", Schema: object, Resolve: resolve, Required: true})
		return whole.Template()
	}
	d.Reserve(params...)
	var mapping value.Object
	for _, required := range []bool{true, false} {
		for _, p := range params {
			if p.SendsNull = true; p.Required != required {
				continue
			}
			if argument, ok := d.Add(p); ok {
				mapping = append(mapping, value.Field{Name: p.Name, Value: argument.Template()})
			}
		}
	}
	if mapping == nil {
		return nil
	}
	return mapping
}

func text(object value.Object, name string) string {
	found, _ := object.Get(name).(value.String)
	return string(found)
}
