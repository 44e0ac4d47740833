package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// body is what an operation takes.
type body struct {
	mediaType string
	whole     parameter
	// encoding says how to spell each property of a form.
	encoding value.Object
	// fields stands in for both in a Swagger form.
	fields []parameter
}

// essence is a media type without its parameters.
func essence(mediaType string) string {
	name, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isJSON(mediaType string) bool {
	name := essence(mediaType)
	return strings.HasSuffix(name, "/json") || strings.HasSuffix(name, "+json")
}

func isPlainJSON(mediaType string) bool { return essence(mediaType) == jsonType }
func isForm(mediaType string) bool      { return essence(mediaType) == formType }
func isMultipart(mediaType string) bool { return essence(mediaType) == multipartType }
func isAnything(mediaType string) bool {
	return essence(mediaType) == "*/*" || essence(mediaType) == "application/*"
}

// preferred returns the first media type to pass the earliest test, or "".
func preferred(mediaTypes []string, tests ...func(string) bool) string {
	for _, test := range tests {
		if at := slices.IndexFunc(mediaTypes, test); at >= 0 {
			return mediaTypes[at]
		}
	}
	return ""
}

func names(o value.Object) []string {
	all := make([]string, len(o))
	for i, field := range o {
		all[i] = field.Name
	}
	return all
}

// sendable returns the best of the types of a body, or says why none will do.
func sendable(mediaTypes []string) (string, error) {
	isWhole := func(mediaType string) bool { return !strings.HasPrefix(essence(mediaType), "multipart/") }
	if best := preferred(mediaTypes, isPlainJSON, isJSON, isMultipart, isForm, isAnything, isTextual, isWhole); best != "" {
		return best, nil
	}
	return "", fmt.Errorf("its body is %s, and a tool sends several parts only as %s", mediaTypes[0], multipartType)
}

// readBody returns nil for an operation that takes none.
func (o *operation) readBody() (*body, error) {
	if o.doc.swagger {
		return o.readSwaggerBody()
	}
	keys, err := o.doc.follow(o.keys.Get("requestBody"))
	content := o.doc.contentOf(keys)
	if err != nil || len(content) == 0 {
		return nil, err
	}
	mediaType, err := sendable(names(content))
	if err != nil {
		return nil, err
	}
	media := object(content.Get(mediaType))
	whole := parameter{schema: media.Get("schema"), description: text(keys, "description"), required: isTrue(keys, "required")}
	return &body{mediaType: mediaType, whole: whole, encoding: object(media.Get("encoding"))}, nil
}

func (o *operation) readSwaggerBody() (*body, error) {
	consumes := o.mediaTypes("consumes")
	var form []parameter
	for _, p := range o.parameters {
		switch p.in {
		case "body":
			mediaType, err := sendable(consumes)
			return &body{mediaType: mediaType, whole: p}, err
		case "formData":
			p.in = "body"
			form = append(form, p)
		}
	}
	switch hasFile := slices.ContainsFunc(form, func(p parameter) bool { return o.doc.outline(p.schema).isBinary() }); {
	case form == nil:
		return nil, nil
	case hasFile || isMultipart(preferred(consumes, isForm, isMultipart)):
		return &body{mediaType: multipartType, fields: form}, nil
	default:
		return &body{mediaType: formType, fields: form}, nil
	}
}

// mediaTypes reads Swagger's `consumes` or `produces`.
func (o *operation) mediaTypes(key string) []string {
	for _, keys := range []value.Object{o.keys, o.doc.root} {
		if listed := importer.Texts(keys.Get(key)); len(listed) > 0 {
			return listed[:min(len(listed), mostParts)]
		}
	}
	return []string{jsonType}
}
