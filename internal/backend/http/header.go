package http

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// header lays the step's headers over the service's, and those over the defaults.
// The catalog has fixed the names, and refused those that frame a request.
func (c *Client) header(ctx context.Context, step *httpspec.Request, vars value.Object, contentType string, header http.Header) (http.Header, error) {
	if contentType != "" && header.Get("Content-Type") == "" {
		header.Set("Content-Type", contentType)
	}
	fields, err := fieldsOf(ctx, "headers", step.Headers, vars)
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		if field.Value == nil {
			continue
		}
		text := headerText(field.Value)
		if strings.ContainsFunc(text, unicode.IsControl) {
			return nil, unsendable(step)
		}
		header.Set(field.Name, text)
	}
	return header, nil
}

func unsendable(step *httpspec.Request) error {
	const fault = "A value holds a line break or another control character, which this tool cannot send. "
	if catalog.Uses(step.Headers.Uses()).Touch("args") || len(step.Headers.Uses()) == 0 {
		return tool.Errorf(tool.InvalidArguments, fault+"Send it as one plain line.")
	}
	return tool.Errorf(tool.Rejected, fault+"Tell the user.")
}

// serviceHeader resolves the values anew, since a file may have changed. Those that
// the catalog does not write out are secrets.
func (c *Client) serviceHeader() (header, secrets http.Header, _ error) {
	secrets = http.Header{":path": c.pathSecrets}
	header = http.Header{"Accept": {"application/json, */*;q=0.5"}, "User-Agent": {"postern"}}
	for _, named := range c.headers {
		text, err := named.Value.Resolve()
		switch {
		case err != nil:
			return nil, nil, err
		case strings.ContainsFunc(text, unicode.IsControl):
			return nil, nil, named.Value.Errorf("this header's value holds a control character; write it as one line")
		}
		header.Set(named.Name, text)
		if _, written := named.Value.Written(); !written {
			secrets.Add(named.Name, text)
		}
	}
	return header, secrets, nil
}

// headerText writes a list as HTTP does, with commas.
func headerText(v value.Value) string {
	list, isList := v.(value.List)
	if !isList {
		return plain(v)
	}
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = plain(item)
	}
	return strings.Join(texts, ", ")
}
