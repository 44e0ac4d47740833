package openapi

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// itself starts a reference to a schema without its subtypes, as they inherit it.
const itself = "itself:"

// resolveInput is the importer.Resolver of a request. There the parent in a
// discriminator stands for any of its subtypes, which it need not list.
func (d *document) resolveInput(ref string) (value.Value, error) {
	found, known := d.inputs[ref]
	if !known {
		found.value, found.err = d.lookUpInput(ref)
		d.inputs[ref] = found
	}
	return found.value, found.err
}

func (d *document) lookUpInput(ref string) (value.Value, error) {
	ref, alone := strings.CutPrefix(ref, itself)
	found, err := d.resolve(ref)
	schema, isObject := found.(value.Object)
	if !isObject {
		return found, err
	}
	family := d.outline(schema).keys
	discriminator := discriminatorIn(family)
	if discriminator == nil {
		return schema, nil
	}
	listed := slices.Concat(list(family.Get("oneOf")), list(family.Get("anyOf")))
	isListed := slices.ContainsFunc(listed, func(choice value.Value) bool { return text(object(choice), "$ref") == ref })
	switch {
	case alone && schema.Get("discriminator") != nil:
		return inheriting(schema.Without("discriminator", "oneOf", "anyOf")), nil
	case alone || isListed:
		return inheriting(schema), nil
	case len(listed) > 0 || schema.Get("$ref") != nil:
		return schema, nil
	}
	choices := value.List{}
	for _, subtype := range d.subtypes(ref, schema) {
		choices = append(choices, mapping("$ref", value.String(itself+subtype)))
	}
	words := slices.DeleteFunc(slices.Clone(schema), func(f value.Field) bool {
		return !slices.Contains([]string{"type", "description", "nullable", "readOnly"}, f.Name)
	})
	if len(choices) == 1 {
		return inheriting(schema), nil
	}
	return words.With("discriminator", discriminator).With("oneOf", choices), nil
}

// discriminatorIn also reads Swagger's, which is only the property's name.
func discriminatorIn(keys value.Object) value.Object {
	if name := text(keys, "discriminator"); name != "" {
		return mapping("propertyName", value.String(name))
	}
	return object(keys.Get("discriminator"))
}

// inheriting keeps a subtype's parents from standing for their subtypes again.
func inheriting(schema value.Object) value.Object {
	parts := slices.Clone(list(schema.Get("allOf")))
	for i, part := range parts {
		if ref := text(object(part), "$ref"); ref != "" {
			parts[i] = object(part).With("$ref", value.String(itself+ref))
		}
	}
	if parts == nil {
		return schema
	}
	return schema.With("allOf", parts)
}

// subtypes returns a reference to each schema that the parent maps or that inherits from it, and last its own.
func (d *document) subtypes(parent string, schema value.Object) []string {
	found := []string{parent}
	add := func(ref string) {
		if len(found) <= mostProperties && !slices.Contains(found, ref) {
			found = append(found, ref)
		}
	}
	for _, entry := range object(object(schema.Get("discriminator")).Get("mapping")) {
		if target := value.Text(entry.Value); strings.ContainsAny(target, "/#") {
			add(target)
		} else {
			add(strings.TrimSuffix(parent, importer.SchemaName(value.String(parent))) + target)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, heir := range d.heirs()[found[i]] {
			add(heir)
		}
	}
	return append(found[1:], parent)
}

// findHeirs lists, by each reference, the named schemas that have it in their allOf.
func (d *document) findHeirs() map[string][]string {
	prefix, named := "#/components/schemas/", object(object(d.root.Get("components")).Get("schemas"))
	if d.swagger {
		prefix, named = "#/definitions/", object(d.root.Get("definitions"))
	}
	heirs := map[string][]string{}
	for _, schema := range named {
		for _, part := range list(object(schema.Value).Get("allOf")) {
			parent := text(object(part), "$ref")
			heirs[parent] = append(heirs[parent], prefix+schema.Name)
		}
	}
	return heirs
}

// asInput does for a schema that is written in place what resolveInput does for a named one.
func (r *request) asInput(schema value.Value) value.Value {
	keys := object(schema)
	discriminator := discriminatorIn(keys)
	if len(object(discriminator.Get("mapping"))) == 0 || keys.Get("oneOf") != nil || keys.Get("anyOf") != nil {
		return schema
	}
	var choices value.List
	for _, subtype := range r.doc.subtypes("#/components/schemas/", keys) {
		choices = append(choices, mapping("$ref", value.String(itself+subtype)))
	}
	return keys.With("oneOf", choices[:len(choices)-1])
}
