package openapi

import (
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// fileSchema is that of an argument which a step can pass on whole, as a file.
func fileSchema(named bool, description string) value.Object {
	text := func(description string) value.Object {
		return mapping("type", value.String("string")).With("description", value.String(description))
	}
	properties, required := value.Object{}, []string{"content"}
	if named {
		properties, required = mapping("filename", text("Such as report.pdf.")), []string{"filename", "content"}
	}
	encoding := text("How the content is written. Default: text.").With("enum", value.Strings([]string{"text", "base64"}))
	schema := mapping("type", value.String("object")).With("properties", properties.With("content", text("The whole file.")).With("encoding", encoding))
	return with(schema.With("required", value.Strings(required)).With("additionalProperties", value.Bool(false)), "description", value.String(description))
}

// isFile also goes by the media type, with which OpenAPI 3.1 marks one.
func (o outline) isFile() bool {
	mediaType := text(o.keys, "contentMediaType")
	return o.isBinary() || (mediaType != "" && !isJSON(mediaType) && o.keys.Get("contentEncoding") == nil)
}

// sendPart puts a field in `multipart`, where a map is a file, so that any other must go as JSON text.
func (r *request) sendPart(p parameter, to *fields) {
	schema := r.doc.outline(p.schema)
	items := r.doc.outline(schema.keys.Get("items"))
	switch description := text(schema.keys, "description"); {
	case schema.isFile():
		p.schema = fileSchema(true, description)
	case items.isFile():
		p.schema = with(mapping("type", value.String("array")).With("items", fileSchema(true, "")), "description", value.String(description))
	default:
		p.asJSON = p.asJSON || schema.kind() == "object" || (schema.kind() == "array" && !items.isScalar())
		r.sendField(p, to)
		return
	}
	if argument, declared := r.declare(p); declared {
		to.set(p.name, argument.Expr())
	}
}

// buildRaw makes one argument of a body that is a text or a file.
func (r *request) buildRaw() value.Value {
	mediaType, schema := r.body.mediaType, r.doc.outline(r.body.whole.schema)
	if !strings.Contains(mediaType, "*") && !isPlainJSON(mediaType) {
		r.headers.fix("Content-Type", mediaType)
	}
	p := r.body.whole
	switch p.name, p.in = "body", "request"; {
	case schema.isBinary() || !isTextual(mediaType):
		p.schema = fileSchema(false, "A file of the type "+mediaType+".")
	case schema.kind() != "string":
		r.draft.Notef("its body is %s, which a model writes as one text that is not checked", mediaType)
		p.schema = mapping("type", value.String("string")).With("description", value.String("The whole body, as "+mediaType+"."))
	}
	if argument, declared := r.declare(p); declared {
		return argument.Template()
	}
	return nil
}
