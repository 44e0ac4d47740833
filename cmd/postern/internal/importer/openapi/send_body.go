package openapi

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// buildBody returns the key of the step's body, if it has one.
func (r *request) buildBody() value.Object {
	switch {
	case r.body == nil:
		return nil
	case isForm(r.body.mediaType):
		return with(nil, "form", r.buildForm())
	case isMultipart(r.body.mediaType):
		return with(nil, "multipart", r.buildForm())
	case r.doc.outline(r.body.whole.schema).isBinary() || (!isJSON(r.body.mediaType) && !isAnything(r.body.mediaType)):
		return with(nil, "body", r.buildRaw())
	}
	content := r.buildJSON()
	if mediaType := r.body.mediaType; content != nil && !isPlainJSON(mediaType) && !strings.Contains(mediaType, "*") {
		r.headers.fix("Content-Type", mediaType)
	}
	return with(nil, "json", content)
}

func (r *request) buildJSON() value.Value {
	properties, known := r.properties(r.body.whole.schema, "body")
	if !known {
		return r.wholeBody()
	}
	if !r.body.whole.required && slices.ContainsFunc(properties, func(p importer.Param) bool { return p.Required }) {
		r.draft.Remark("an optional body is always sent, so the properties that it requires are required arguments")
	}
	content := value.Object{}
	for _, property := range properties {
		property.SendsNull = true
		if argument, declared := r.draft.Add(property); declared {
			content = append(content, value.Field{Name: property.Name, Value: argument.Template()})
		}
	}
	return content
}

// wholeBody makes one argument of a body that cannot be taken apart.
func (r *request) wholeBody() value.Value {
	p := r.body.whole
	p.name, p.in = "body", "request"
	if argument, declared := r.declare(p); declared {
		return argument.Template()
	}
	return nil
}

func (r *request) buildForm() value.Value {
	parameters := r.body.fields
	if parameters == nil {
		properties, known := r.properties(r.body.whole.schema, "body")
		if !known {
			return r.wholeBody()
		}
		for _, property := range properties {
			encoding := object(r.body.encoding.Get(property.Name))
			p := parameter{name: property.Name, in: "body", schema: property.Schema, required: property.Required}.styled(encoding)
			// An object with no style is JSON text.
			unstyled := encoding.Get("style") == nil && encoding.Get("explode") == nil
			p.asJSON = unstyled && (isJSON(text(encoding, "contentType")) || r.doc.outline(p.schema).kind() == "object")
			parameters = append(parameters, p)
		}
	}
	var form fields
	for _, p := range parameters {
		if r.noteSpelling(p); isMultipart(r.body.mediaType) {
			r.sendPart(p, &form)
		} else {
			r.sendField(p, &form)
		}
	}
	r.noteRepeatedFields(&form)
	return form.value()
}
