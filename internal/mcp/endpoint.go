// Package mcp serves tools, resources and prompts as MCP over stateless
// streamable HTTP, for the read server and the write server alike.
//
// pipeline.go is the path of every request. tools.go answers tools/call and
// tools/list, tasks.go the methods of tasks, and delegate.go gives the others to mcp-go.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/server/health"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Tool is a tool that can be served.
type Tool struct {
	tool.Tool
	Args *args.Schema
	// Services names, once each, those that a call may reach.
	Services []string
	// Visible, if set, hides the tool from some who hold its scope. Run must refuse them itself.
	Visible func(tool.Caller) bool
	// Audience, if set, is equal for tools whose Visible is, so that a list asks one of them.
	Audience string
	// About, if set, says whom a call concerns, for its log line.
	About func(ctx context.Context, call tool.Call, arguments value.Object) value.Object
	// Run gets only calls that passed every check, and a context that ends when
	// the client goes away. A model sees no error's text but a *tool.Error's.
	Run func(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error)
}

// Options describes an endpoint.
type Options struct {
	Name, Version, Instructions string
	// URL is the public URL. Its path is served.
	URL *url.URL
	// Hosts and Origins are accepted beside those of URL.
	Hosts   config.Hosts
	Origins config.Origins
	Guard   *auth.Guard
	Tools   []Tool
	// An endpoint without Resources or Prompts does not declare that capability.
	Resources []Resource
	Prompts   []Prompt
	// Tasks, if set, turns on the extension of that name.
	Tasks Tasks
	// Rate limits each caller's requests. The zero Rate sets no limit.
	Rate ratelimit.Rate
	// Counts, if set, carries that limit through a reload.
	Counts *ratelimit.Counts
	// Ledger, if set, carries the count of calls in flight through a reload.
	Ledger *admission.Ledger
	// Limits defaults to value.DefaultLimits.
	Limits value.Limits
	// AccessLog logs every call, with its arguments. Errors and writes are always logged.
	AccessLog bool
	Logger    *slog.Logger
	// Invalid, if set, may give another refusal for a call whose arguments are not valid.
	Invalid func(ctx context.Context, call tool.Call) *tool.Error
	// Refused, if set, is told of every authenticated call of a known tool that
	// does not reach Run, before the caller is. The arguments are those that
	// could be read, unmasked and perhaps invalid. A disconnect does not end ctx.
	Refused func(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error)
}

type endpoint struct {
	Options
	tools     map[string]*Tool
	resources *resources
	prompts   map[string]*Prompt
	toolList  *toolList
	mcpGo     *server.StreamableHTTPServer
	limiter   *ratelimit.Limiter
	// resultMeta is the _meta of a result in a modern revision, encoded.
	resultMeta []byte
}

// New returns a handler for the URL's path and the guard's metadata path.
func New(options Options) (http.Handler, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Limits = cmp.Or(options.Limits, value.DefaultLimits())
	options.Ledger = cmp.Or(options.Ledger, admission.NewLedger())
	options.Logger = cmp.Or(options.Logger, slog.Default())
	e := &endpoint{
		Options:    options,
		tools:      make(map[string]*Tool, len(options.Tools)),
		prompts:    make(map[string]*Prompt, len(options.Prompts)),
		toolList:   newToolList(options.Tools),
		limiter:    options.Counts.Limiter("requests", options.Rate),
		resultMeta: value.JSON(value.Object{{Name: mcp.MetaKeyServerInfo, Value: value.Texts("name", options.Name, "version", options.Version)}}),
	}
	if err := e.index(); err != nil {
		return nil, err
	}
	e.mcpGo = e.newMCPGo()
	telemetry.MayRefuse(wrongOrigin, string(tool.Forbidden), string(tool.RateLimited), string(tool.Busy), string(tool.InvalidArguments))
	router := chi.NewRouter()
	router.Use(e.recoverPanics, e.checkHost)
	for _, slash := range []string{"", "/"} {
		router.HandleFunc(cmp.Or(strings.TrimSuffix(options.URL.Path, "/")+slash, "/"), e.serve)
		router.HandleFunc(strings.TrimSuffix(options.Guard.MetadataPath(), "/")+slash, options.Guard.ServeMetadata)
	}
	router.NotFound(health.Or(http.NotFound))
	return router, nil
}

// index files what the endpoint serves by its name.
func (e *endpoint) index() (err error) {
	for _, t := range e.Tools {
		e.tools[t.Name] = &t
	}
	for _, p := range e.Prompts {
		if p.Name == "" || p.Args == nil || p.Text == nil {
			return fmt.Errorf("the prompt %q needs a name, arguments and a text", p.Name)
		}
		e.prompts[p.Name] = &p
	}
	e.resources, err = newResources(e.Resources, e.tools)
	return err
}

func (o Options) check() error {
	switch {
	case o.URL == nil || o.URL.Host == "":
		return errors.New("an endpoint needs an absolute public URL")
	case strings.ContainsAny(o.URL.Path, "{}*") || o.URL.RawPath != "":
		return fmt.Errorf("the path of %s cannot be served; write it without {, }, * or needless escapes", o.URL.Redacted())
	case o.Guard == nil:
		return errors.New("an endpoint needs a guard")
	}
	seen := make(map[string]bool, len(o.Tools))
	for _, t := range o.Tools {
		switch {
		case t.Name == "" || t.Args == nil || t.Run == nil:
			return fmt.Errorf("the tool %q needs a name, arguments and a function to run", t.Name)
		case seen[t.Name]:
			return fmt.Errorf("two tools are named %q; rename one", t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}
