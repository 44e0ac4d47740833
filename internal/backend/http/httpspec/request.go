package httpspec

import (
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Request is a step's request. Each tree may be nil.
type Request struct {
	Method         string
	Path           *expr.Template
	Query, Headers expr.Tree
	// It has at most one of these bodies.
	JSON, Form, Multipart, Body expr.Tree
}

// Uses implements spec.Request.
func (r *Request) Uses() []expr.Path {
	return slices.Concat(r.Path.Uses(), spec.UsesOf(r.Query, r.Headers, r.JSON, r.Form, r.Multipart, r.Body))
}

// Change implements spec.Request.
func (r *Request) Change() spec.Change {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return spec.Unlikely
	}
	return spec.Certain
}

// Span implements spec.Request.
func (r *Request) Span(service string) (string, []attribute.KeyValue) {
	return r.Method + " " + service, []attribute.KeyValue{attribute.String("http.request.method", r.Method)}
}

func loadRequest(step spec.Step) spec.Request {
	n, scope := step.Need("http"), step.Scope.For(expr.Spelled)
	if n == nil {
		return nil
	}
	n = n.Only("method", "path", "query", "headers", "json", "form", "multipart", "body", "safe")
	h := &Request{
		Method: yamldoc.OneOf(n.Get("method"), http.MethodGet,
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
			http.MethodOptions, http.MethodTrace),
		Path:      loadPath(n.Need("path", "give the path under the service's url, such as /tickets"), scope),
		Query:     spec.TemplatedMap(n.Get("query"), scope),
		Headers:   spec.TemplatedMap(n.Get("headers"), scope),
		JSON:      spec.Templated(n.Get("json"), scope.For(expr.Sent)),
		Form:      spec.TemplatedMap(n.Get("form"), scope),
		Multipart: spec.TemplatedMap(n.Get("multipart"), scope),
		Body:      spec.Templated(n.Get("body"), scope),
	}
	checkFiles(n)
	if headers := n.Get("headers"); headers != nil {
		// Entries refuses a single ${…} here, with which a caller could name a header.
		for _, header := range headers.Entries() {
			if strings.EqualFold(headerName(header.Key), "Authorization") {
				header.Key.Errorf("a request presents its credential and no other login; declare this under `credentials`")
			} else if h.Multipart != nil && strings.EqualFold(header.Name, "Content-Type") {
				header.Key.Errorf("`multipart` sets this header, with its boundary; remove it")
			}
		}
	}
	switch bodies := slices.DeleteFunc([]string{"json", "form", "multipart", "body"}, func(key string) bool { return n.Get(key) == nil }); {
	case len(bodies) > 1:
		n.Entry(bodies[1]).Key.Errorf("a request has one body; keep `%s` or `%s`", bodies[0], bodies[1])
	case len(bodies) == 1 && n.Get("method") == nil:
		n.Errorf("a request with a body needs its `method`; write POST, PUT or PATCH")
	}
	if step.OnlyReads && !step.Safe && h.Change() == spec.Certain {
		n.Get("method").Breaks(rule.ChangeUnderRead, "a read or a look-up sends only GET or HEAD; make it the effect of a write tool, or add `safe: true` if this %s changes nothing", h.Method)
	}
	return h
}

// checkFiles checks those files of a request that are written as mappings.
func checkFiles(n *yamldoc.Node) {
	check := func(file *yamldoc.Node, keys ...string) {
		if file.IsMapping() {
			file.Only(keys...).Need("content", "give the file's content, such as ${args.content}")
			if encoding := file.Get("encoding"); encoding != nil && encoding.RawText() != "text" && encoding.RawText() != "base64" && !strings.Contains(encoding.RawText(), "${") {
				encoding.Errorf("a file's encoding is text or base64")
			}
		}
	}
	if body := n.Get("body"); body.IsList() {
		body.Errorf("`body` is a text, or a file as {content: …}; for JSON write `json`")
	} else {
		check(body, "content", "encoding", "content_type")
	}
	if !n.Get("multipart").IsMapping() {
		return
	}
	for _, field := range n.Get("multipart").Entries() {
		parts := []*yamldoc.Node{field.Value}
		if field.Value.IsList() {
			parts = field.Value.Items()
		}
		for _, part := range parts {
			check(part, "filename", "content", "encoding", "content_type")
		}
	}
}

func loadPath(n *yamldoc.Node, scope *expr.Scope) *expr.Template {
	path := config.Compiled(n, scope.Template)
	if path == nil {
		return nil
	}
	if !strings.HasPrefix(path.Parts()[0].Text, "/") {
		n.Errorf("a path is under the service's url; start it with /")
	}
	if slices.ContainsFunc(path.Parts(), func(p expr.Part) bool { return strings.ContainsAny(p.Text, "?#") }) {
		n.Errorf("a path has no ? or #; put the parameters under `query`")
	}
	return path
}
