// Package openapi offers the operations of a Swagger 2.0, OpenAPI 3.0 or
// OpenAPI 3.1 document for import.
//
// It reads a document as plain JSON data, and only as far as it must. So
// properties keep their order and numbers their digits, and a fault in one
// operation does not keep out the others.
package openapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// Options say which document to read, and how.
type Options struct {
	// Source is a path or a URL.
	Source string
	// Server is the API's URL, in place of the document's first.
	Server string
	// ExternalRefs lets a $ref lead to another file or URL.
	ExternalRefs bool
}

// Read returns the document's operations.
func Read(ctx context.Context, options Options) (*importer.Source, error) {
	d, err := open(ctx, options.Source, options.ExternalRefs)
	if err != nil {
		return nil, err
	}
	// Tools are drafted after Read has returned, and may need more files then.
	defer func() { d.ctx = context.WithoutCancel(ctx) }()
	return d.source(options.Server)
}

func (d *document) source(chosenServer string) (*importer.Source, error) {
	operations, notes, err := d.operations()
	if err != nil {
		return nil, err
	}
	server, err := d.chooseServer(chosenServer, operations)
	if err != nil {
		return nil, err
	}
	usual := usualLogin(operations)
	info := object(d.root.Get("info"))
	source := &importer.Source{
		Name: text(info, "title"), Description: cmp.Or(text(info, "summary"), text(info, "title")), Noun: "operation",
		Address: server.address, Notes: append(append(notes, server.notes()...), usual.notes()...),
	}
	if usual != nil {
		source.Credential = usual.Keys
	}
	for _, o := range operations {
		source.Candidates = append(source.Candidates, o.candidate(server, usual))
	}
	return source, nil
}

func (o *operation) candidate(server server, usual *login) importer.Candidate {
	origin := o.method + " " + o.path
	c := importer.Candidate{
		ID: cmp.Or(text(o.keys, "operationId"), origin), Origin: origin,
		Summary: cmp.Or(text(o.keys, "summary"), text(o.keys, "description")), Tags: importer.Texts(o.keys.Get("tags")), Reads: o.reads(),
	}
	prefix, err := server.prefixFor(o)
	if err = cmp.Or(o.fault, err); err != nil {
		c.LeftOut = err.Error()
	}
	c.Fill = func(draft *importer.Draft) error {
		r := request{operation: o, draft: draft}
		if err := o.doc.inTime(); err != nil {
			return err
		}
		r.describe()
		r.chooseLogin(usual)
		return r.build(prefix)
	}
	return c
}

// request is an operation on its way to being a tool.
type request struct {
	*operation
	draft *importer.Draft
	login *login

	query, headers fields
}

func (r *request) describe() {
	summary, description := strings.TrimSpace(text(r.keys, "summary")), strings.TrimSpace(text(r.keys, "description"))
	switch sentence := strings.TrimRight(summary, "."); {
	case description == "":
		r.draft.Does = summary
	case strings.HasPrefix(strings.ToLower(description), strings.ToLower(sentence)):
		r.draft.Does = description
	default:
		r.draft.Does = fmt.Sprintf("%s. %s", sentence, description)
	}
	if isTrue(r.keys, "deprecated") {
		r.draft.Notef("the document calls it deprecated")
	}
}

// build declares the arguments in the order of their claim to a name: the path's first, the body's last.
func (r *request) build(prefix string) error {
	path := r.buildPath(prefix)
	reply := r.reply()
	returns, paging := r.returns(reply)
	for _, p := range r.parameters {
		if expression, pages := paging[p.name]; pages && p.in == "query" {
			r.query.set(p.name, expression)
		} else if err := r.send(p); err != nil {
			return err
		}
	}
	r.sendCookies()
	body := r.buildBody()
	if reply.accept != "" {
		r.headers.fix("Accept", reply.accept)
	}
	step := mapping("method", value.String(r.method)).With("path", value.String(path))
	step = with(with(step, "query", r.query.value()), "headers", r.headers.value())
	r.draft.Keys = mapping("http", append(step, body...))
	if len(returns) > 0 {
		r.draft.Keys = r.draft.Keys.With("returns", returns)
	}
	r.draft.Keys = with(r.draft.Keys, "errors", r.failureRules(reply))
	return nil
}

func (o *operation) reads() bool { return o.method == http.MethodGet || o.method == http.MethodHead }
