// Package gateway puts a catalog's tools behind OAuth on an MCP endpoint. It is
// the part of assembly that the read server and the write server share.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/server/version"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Options is one server's side of a catalog.
type Options struct {
	Name    string
	Catalog *catalog.Catalog
	Side    config.Side
	Server  config.Server
	// Tools are the catalog's, and Run is the path of a call of one.
	Tools []*catalog.Tool
	Gates *gate.Gates
	Run   func(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (tool.Result, error)
	// Resources are views of Tools. Only the read server has them, or Prompts.
	Resources []*catalog.Resource
	Prompts   []*catalog.Prompt
	// Endpoint holds whatever else the server sets: its own tools, its advice to models, its hooks.
	Endpoint mcp.Options
	// Memory is this catalog's own, from Next. Handler adds to it.
	Memory       *Memory
	IssuerClient *http.Client
	Logger       *slog.Logger
}

// Handler returns the server's MCP endpoint.
func Handler(o Options) (http.Handler, error) {
	e := o.Endpoint
	var urlErr, guardErr error
	if e.URL, urlErr = o.Server.URL.ResolveSecureURL(); urlErr == nil {
		e.Guard, guardErr = guard(o.Catalog, o.Side, o.Memory.guard, auth.Options{HTTPClient: o.IssuerClient, Logger: o.Logger})
	}
	if err := errors.Join(urlErr, guardErr); err != nil {
		return nil, err
	}
	o.Memory.guard, e.Counts, e.Ledger = e.Guard, o.Memory.Counts, o.Memory.ledger
	e.Name, e.Version, e.Instructions = o.Name, version.String(), instructions(o.Tools, e.Instructions)
	e.Hosts, e.Origins = o.Server.Hosts, o.Server.Origins
	e.Rate, e.Limits, e.Logger = o.Server.Rate, o.Catalog.Limits, o.Logger
	e.Tools, e.Resources, e.Prompts = append(o.served(), e.Tools...), o.resources(), o.prompts()
	for _, warning := range o.Catalog.Warnings {
		o.Logger.Warn("the catalog has a warning", "warning", warning.String())
	}
	return mcp.New(e)
}

func (o Options) served() []mcp.Tool {
	served := make([]mcp.Tool, len(o.Tools))
	for i, t := range o.Tools {
		served[i] = mcp.Tool{Tool: t.Tool, Args: t.Args, Services: servicesOf(t), Run: func(ctx context.Context, call tool.Call, arguments value.Object) (tool.Result, error) {
			return o.Run(ctx, t, call, arguments)
		}}
		served[i].Visible, served[i].Audience = gate.Visible(t)
		if t.About != nil {
			served[i].About = func(ctx context.Context, call tool.Call, arguments value.Object) value.Object {
				return o.Gates.About(ctx, t, call, arguments)
			}
		}
	}
	return served
}

func servicesOf(t *catalog.Tool) (names []string) {
	for _, step := range t.AllSteps() {
		if step.Credential != nil && !slices.Contains(names, step.Credential.Service.Name) {
			names = append(names, step.Credential.Service.Name)
		}
	}
	return names
}

// MissingSection is the error of a server whose catalog lacks a section that it needs.
func MissingSection(c *catalog.Catalog, name string) error {
	return fmt.Errorf("%s:1:1: the catalog has no `%s` section; add one, or try the catalog as it is with `postern dev`", c.File, name)
}

// instructions describes each service that has a tool on this server.
func instructions(tools []*catalog.Tool, advice string) string {
	var lines []string
	for i, t := range tools {
		if t.Service.Description != "" && (i == 0 || tools[i-1].Service != t.Service) {
			lines = append(lines, t.Service.Name+": "+t.Service.Description)
		}
	}
	return strings.TrimSpace(strings.Join(append(lines, advice), "\n"))
}

// LongestTimeout is how long the slowest of the tools may run.
func LongestTimeout(tools []*catalog.Tool) time.Duration {
	var longest time.Duration
	for _, t := range tools {
		longest = max(longest, t.Timeout)
	}
	return longest
}
