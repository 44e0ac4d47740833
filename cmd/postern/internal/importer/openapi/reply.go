package openapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// reply is what the document says of an operation's success.
type reply struct {
	// schema is nil unless every success that has a body has this one.
	schema value.Value
	// headers are the names of its headers, in lower case.
	headers []string
	// accept is the type to ask for, if plain JSON is not on offer.
	accept string
	// isText and isFile are for a reply that is not JSON.
	isText, isFile bool
}

func (r *request) reply() reply {
	var found reply
	agreed := true
	for _, response := range object(r.keys.Get("responses")) {
		if !strings.HasPrefix(response.Name, "2") || len(response.Name) != len("200") {
			continue
		}
		keys, _ := r.doc.follow(response.Value)
		for _, header := range object(keys.Get("headers")) {
			found.headers = append(found.headers, strings.ToLower(header.Name))
		}
		mediaTypes, schema := r.content(keys)
		switch mediaType := preferred(mediaTypes, isPlainJSON, isJSON, isAnything); {
		case len(mediaTypes) == 0:
		case mediaType == "" || r.doc.outline(schema).isBinary():
			found.isText = slices.ContainsFunc(mediaTypes, isTextual)
			found.isFile = !found.isText
		default:
			agreed = agreed && (found.schema == nil || value.Equal(found.schema, schema))
			if found.schema = schema; !isPlainJSON(mediaType) && !strings.Contains(mediaType, "*") {
				found.accept = mediaType
			}
		}
	}
	if !agreed {
		found.schema = nil
	}
	return found
}

// content returns a response's media types, and the schema of its JSON.
func (o *operation) content(response value.Object) ([]string, value.Value) {
	if o.doc.swagger {
		if _, declared := o.keys.Lookup("produces"); response.Get("schema") == nil && !declared {
			return nil, nil
		}
		return o.mediaTypes("produces"), response.Get("schema")
	}
	content := o.doc.contentOf(response)
	return names(content), object(content.Get(preferred(names(content), isPlainJSON, isJSON, isAnything))).Get("schema")
}

func isTextual(mediaType string) bool {
	name := essence(mediaType)
	return strings.HasPrefix(name, "text/") || strings.HasSuffix(name, "xml") || strings.HasSuffix(name, "yaml")
}

// returns gives the tool's `returns`, and an expression for each query parameter that paging fills in.
func (r *request) returns(reply reply) (value.Object, map[string]string) {
	switch {
	case r.method == http.MethodHead:
		return nil, nil
	case reply.isFile:
		return mapping("kind", value.String("auto")), nil
	case reply.isText:
		return mapping("kind", value.String("text")), nil
	}
	schema := r.doc.outline(reply.schema)
	l, isList := r.doc.listIn(schema)
	if !isList || !r.reads() {
		return with(nil, "fields", r.fieldsOf(schema)), nil
	}
	paging := r.paging(l, reply.headers)
	if paging.parameters == nil && r.mayBePartial(l, reply.headers) {
		// As a list, the first page would pass for the whole.
		r.draft.Notef("the document does not show how to reach each page, so the reply is passed on as it is")
		return nil, nil
	}
	if paging.parameters != nil {
		r.draft.Remark("how a list pages is told from the names in the document; try the second page of each")
	}
	if l.at != "" {
		r.draft.Remark("of a reply that wraps a list, only the list is shown")
	}
	returns := with(mapping("kind", value.String("list")), "at", value.String(l.at))
	return with(append(returns, paging.returns...), "fields", r.fieldsOf(l.item)), paging.parameters
}

// fieldsOf names an object's properties, for the author to thin out. It is nil unless they are all known.
func (r *request) fieldsOf(schema outline) value.Value {
	const most = 100
	if schema.kind() != "object" || schema.partial || len(schema.properties) > most {
		return nil
	}
	var kept []string
	for _, property := range schema.properties {
		if strings.TrimSpace(property.Name) == "" {
			return nil
		}
		if !isTrue(r.doc.outline(property.Value).keys, "writeOnly") {
			kept = append(kept, property.Name)
		}
	}
	if kept == nil {
		return nil
	}
	r.draft.Remark("`fields` keeps only the properties that the document names; remove it where the API sends more that you need")
	return value.Strings(kept)
}
