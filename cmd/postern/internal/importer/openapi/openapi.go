// Package openapi offers the operations of a Swagger 2.0 or OpenAPI 3
// document for import.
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
	"slices"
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
	operations, err := d.operations()
	if err != nil {
		return nil, err
	}
	server, err := d.chooseServer(chosenServer, operations)
	if err != nil {
		return nil, err
	}
	s := &service{server: server, login: usualLogin(operations), reads: refusalsOf(operations, true), writes: refusalsOf(operations, false)}
	info := object(d.root.Get("info"))
	source := &importer.Source{
		Name: text(info, "title"), Description: cmp.Or(text(info, "summary"), text(info, "title")), Noun: "operation",
		Address: s.address, Notes: slices.Concat(d.notes, server.notes(), s.login.notes()),
		Defaults: map[string]value.Object{
			importer.Read: mapping("errors", s.reads.rules()), importer.Write: mapping("errors", s.writes.rules()),
		},
	}
	if s.login != nil {
		source.Credential = s.login.Keys
	}
	for _, o := range operations {
		source.Candidates = append(source.Candidates, o.candidate(s))
	}
	return source, nil
}

// service is what the tools share.
type service struct {
	server server
	// login is the usual one, or nil.
	login         *login
	secretHeaders []string
	reads, writes refusals
}

func (o *operation) candidate(s *service) importer.Candidate {
	origin := o.method + " " + o.path
	c := importer.Candidate{
		ID: cmp.Or(text(o.keys, "operationId"), origin), Origin: origin,
		Summary: cmp.Or(text(o.keys, "summary"), text(o.keys, "description")), Tags: importer.Texts(o.keys.Get("tags")), Reads: o.reads(),
	}
	prefix, err := s.server.prefixFor(o)
	if err = cmp.Or(o.fault, err); err != nil {
		c.LeftOut = err.Error()
	}
	c.Fill = func(draft *importer.Draft) error {
		r := request{operation: o, service: s, draft: draft}
		if err := o.doc.inTime(); err != nil {
			return err
		}
		r.describe()
		r.chooseLogin(s.login)
		known := len(o.doc.notes)
		err := r.build(prefix)
		// A file that it refers to may have been read only now.
		for _, note := range o.doc.notes[known:] {
			draft.Remark(note)
		}
		return err
	}
	return c
}

// request is an operation on its way to being a tool.
type request struct {
	*operation
	service *service
	draft   *importer.Draft
	login   *login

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
	if len(object(r.keys.Get("callbacks"))) > 0 {
		r.draft.Notef("its callbacks are left out, as they are requests that the API sends")
	}
}

// build declares the arguments in the order of their claim to a name: the path's first, the body's last.
func (r *request) build(prefix string) error {
	r.reserveNames()
	path, err := r.buildPath(prefix)
	if err != nil {
		return err
	}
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
	r.noteRepeatedFields(&r.query)
	step := mapping("method", value.String(r.method)).With("path", value.String(path))
	step = with(with(step, "query", r.query.value()), "headers", r.headers.value())
	r.draft.Keys = mapping("http", append(step, body...))
	if len(returns) > 0 {
		r.draft.Keys = r.draft.Keys.With("returns", returns)
	}
	r.draft.Keys = with(r.draft.Keys, "errors", r.ownErrors(reply))
	return nil
}

func (o *operation) reads() bool { return o.method == http.MethodGet || o.method == http.MethodHead }
