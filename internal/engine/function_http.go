package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/gofunc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

type functionAPI struct{ *functionCall }

// Do implements tool.API.
func (api functionAPI) Do(request tool.Request) (tool.Response, error) {
	request.Method = cmp.Or(request.Method, http.MethodGet)
	changes := request.Method != http.MethodGet && request.Method != http.MethodHead && !api.step.Safe
	prepared, fault := httpStep(request)
	if changes && !api.mayChange() {
		fault = fmt.Errorf("a read sends only GET or HEAD; give the step `safe: true` if this %s changes nothing", request.Method)
	}
	var effect *catalog.Effect
	if changes && api.mayChange() {
		effect = api.step.Effect
	}
	reply, err := api.send(prepared, effect, fault)
	if reply == nil {
		return tool.Response{}, err
	}
	response := tool.Response{Status: reply.Status, Header: map[string]string{}, Body: []byte(reply.Text)}
	headers, _ := reply.Fields.Get("headers").(value.Object)
	for _, header := range headers {
		response.Header[header.Name] = value.Text(header.Value)
	}
	return response, err
}

func httpStep(request tool.Request) (*httpspec.Request, error) {
	path, err := pathOf(request)
	if err != nil {
		return nil, err
	}
	var headers value.Object
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		if !httpspec.MaySetHeader(name) {
			return nil, fmt.Errorf("a function cannot set the header %q", name)
		}
		headers = append(headers, value.Field{Name: name, Value: value.String(request.Header[name])})
	}
	step := &httpspec.Request{Method: request.Method, Path: path, Query: fieldsOf(request.Query), Headers: expr.Constant{Value: headers}}
	switch {
	case request.JSON != nil && request.Form != nil:
		err = errors.New("a request has one body; keep JSON or Form")
	case request.JSON != nil:
		var body value.Value
		body, err = gofunc.Encode(request.JSON)
		step.JSON = expr.Constant{Value: body}
	case request.Form != nil:
		step.Form = fieldsOf(request.Form)
	}
	return step, err
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// pathOf leaves dot segments to the client, which refuses them in any path.
func pathOf(request tool.Request) (_ *expr.Template, err error) {
	if !strings.HasPrefix(request.Path, "/") || strings.ContainsAny(request.Path, "?#") {
		return nil, errors.New("a path starts with /, and has no ? or #")
	}
	path := placeholder.ReplaceAllStringFunc(request.Path, func(name string) string {
		switch text, given := request.PathValues[strings.Trim(name, "{}")]; {
		case !given:
			err = errors.New("a {name} of the path is not in PathValues")
		case text == "" || strings.ContainsFunc(text, unicode.IsControl):
			err = tool.Errorf(tool.InvalidArguments, "A value that names an item is empty, or holds a control character. Send the item's own id or name.")
		default:
			return url.PathEscape(text)
		}
		return ""
	})
	return expr.Plain(path), err
}

func fieldsOf(values url.Values) expr.Tree {
	var fields value.Object
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, value.Field{Name: name, Value: value.Strings(values[name])})
	}
	return expr.Constant{Value: fields}
}
