package http

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/segments"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// maxURLBytes is above what servers take, and bounds the work of climbs.
const maxURLBytes = 64 << 10

// target takes the scheme and the host from the service alone.
func (c *Client) target(ctx context.Context, step *httpspec.Request, vars value.Object) (*url.URL, error) {
	path, err := segments.Build(ctx, step.Path, vars, url.PathEscape)
	if err != nil {
		return nil, err
	}
	query, err := fieldsOf(ctx, "query", step.Query, vars)
	if err != nil {
		return nil, err
	}
	path = escapeLiterals(path)
	target := &url.URL{
		Scheme:  c.base.Scheme,
		Host:    c.base.Host,
		RawPath: strings.TrimSuffix(c.base.EscapedPath(), "/") + path,
		// Only in a form is + sure to mean a space.
		RawQuery: strings.ReplaceAll(encodeForm(query), "+", "%20"),
	}
	switch {
	case len(target.RawPath)+len(target.RawQuery) > maxURLBytes:
		return nil, tool.Errorf(tool.InvalidArguments, "The arguments are too long for this service's requests. Send shorter or fewer values.")
	case climbs(path):
		return nil, tool.Errorf(tool.InvalidArguments, `A value that names an item cannot hold "." or ".." as a part of a path. Send the item's own id or name.`)
	}
	target.Path, err = url.PathUnescape(target.RawPath)
	return target, err
}

// unescaped matches an escape, or else a character that a path cannot hold (RFC 3986 §3.3).
var unescaped = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9/._~!$&'()*+,;=:@-]`)

// escapeLiterals escapes what the author wrote plainly, such as a space. Given
// one such character, net/url would encode the path anew, and turn a value's
// %2F into a slash.
func escapeLiterals(path string) string {
	return unescaped.ReplaceAllStringFunc(path, func(match string) string {
		if len(match) == len("%2F") && match[0] == '%' {
			return match
		}
		return url.PathEscape(match)
	})
}

var decodeSyntax = strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", "/", "%3b", ";", "%00", ";", "%3f", ";", "%23", ";")

// climbs finds a dot segment that shows only once a value is decoded again, as
// in %252e%252e. Each proxy on the way to an API may decode the path once.
func climbs(path string) bool {
	const mostDecodings = 4
	path = strings.ToLower(path)
	for range mostDecodings {
		path = decodeSyntax.Replace(path)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}

// encodeForm keeps the fields in their order. A map becomes a[b], and a list of plain values at the top repeats its key.
func encodeForm(fields value.Object) string {
	var pairs []string
	for _, field := range fields {
		if list, isList := field.Value.(value.List); isList && !slices.ContainsFunc(list, hasParts) {
			for _, item := range list {
				pairs = appendPairs(pairs, field.Name, item)
			}
		} else {
			pairs = appendPairs(pairs, field.Name, field.Value)
		}
	}
	return strings.Join(pairs, "&")
}

// appendPairs numbers a list's items, since a parser of brackets keeps only the last of a repeated key.
func appendPairs(pairs []string, key string, v value.Value) []string {
	switch v := v.(type) {
	case nil:
	case value.Object:
		for _, field := range v {
			pairs = appendPairs(pairs, fmt.Sprintf("%s[%s]", key, field.Name), field.Value)
		}
	case value.List:
		for i, item := range v {
			pairs = appendPairs(pairs, fmt.Sprintf("%s[%d]", key, i), item)
		}
	default:
		pairs = append(pairs, url.QueryEscape(key)+"="+url.QueryEscape(plain(v)))
	}
	return pairs
}

func hasParts(v value.Value) bool {
	switch v.(type) {
	case value.Object, value.List:
		return true
	default:
		return false
	}
}

// plain is value.Text, but binary data is base64 without JSON's quotes.
func plain(v value.Value) string {
	if _, binary := v.(value.Bytes); binary {
		return strings.Trim(value.Text(v), `"`)
	}
	return value.Text(v)
}
