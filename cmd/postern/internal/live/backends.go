package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/setting"
)

const (
	// backendTimeout bounds each question to a backend.
	backendTimeout = 10 * time.Second
	atOnce         = 8
)

// step is a step with the tool that it works for.
type step struct {
	*catalog.Step
	tool *catalog.Tool
}

// credential is one way in to a backend, with all that the tools do under it.
type credential struct {
	// notes is about the credential's place, in a report of its own.
	notes
	*catalog.Credential
	steps   []step
	options backend.Options
}

// checkBackends tries each credential that a tool names, side by side.
func (r *Report) checkBackends(ctx context.Context, c *catalog.Catalog) {
	all := credentialsOf(c)
	var running errgroup.Group
	running.SetLimit(atOnce)
	for _, each := range all {
		running.Go(func() error {
			each.check(ctx)
			return nil
		})
	}
	_ = running.Wait() // What goes wrong is in the reports.
	for _, each := range all {
		r.Passed, r.Findings = append(r.Passed, each.report.Passed...), append(r.Findings, each.report.Findings...)
	}
}

func credentialsOf(c *catalog.Catalog) []*credential {
	var all []*credential
	found := map[*catalog.Credential]*credential{}
	for _, t := range c.Tools() {
		for _, s := range t.AllSteps() {
			if s.Credential == nil {
				continue
			}
			if found[s.Credential] == nil {
				place := s.Credential.Service.Written.Keys.Get("credentials").Entry(s.Credential.Name).Key.Place()
				found[s.Credential] = &credential{
					notes: notes{new(Report), place}, Credential: s.Credential,
					options: backend.Options{Limits: c.Limits, Logger: slog.New(slog.DiscardHandler)},
				}
				all = append(all, found[s.Credential])
			}
			found[s.Credential].steps = append(found[s.Credential].steps, step{s, t})
		}
	}
	return all
}

func (c *credential) check(ctx context.Context) {
	c.options.ProveReadOnly = slices.ContainsFunc(c.steps, func(s step) bool { return s.tool.ReadOnly })
	driver, err := drivers.New(c.Credential, c.options)
	if c.relativePath(err) {
		return
	}
	if err != nil {
		c.add(Unchecked, "setting-missing", fmt.Sprintf("%s was not checked: %v", c, err), "give this process the settings of the server that uses it")
		return
	}
	defer driver.Close()
	switch {
	case c.Account != "":
		c.unreached(upstream.ErrPerCaller)
	case c.Service.Backend.Database:
		c.checkDatabase(ctx, driver)
	case c.Service.Type == catalog.Upstream:
		c.checkUpstream(ctx, driver.(*upstream.Client))
	case c.Service.Type == catalog.HTTPAPI:
		c.pass("the settings of %s resolve; an HTTP API is sent no request", c)
	default:
		if err := driver.Check(ctx); err != nil {
			c.unreached(err)
		} else {
			c.pass("the folder of %s opens", c)
		}
	}
}

// relativePath reports whether err refuses such a path in a variable, which it then notes.
func (n notes) relativePath(err error) bool {
	if !errors.Is(err, setting.ErrRelative) {
		return false
	}
	why, fix := whyAndFix(errors.Unwrap(err).Error())
	n.add(Error, "setting-path", why, fix)
	return true
}

// at is about one of a step's keys, or else the step.
func (c *credential) at(s step, key string) notes {
	if n := s.Written().Get(key); n != nil {
		return notes{c.report, n.Place()}
	}
	return notes{c.report, s.Written().Place()}
}

// unreached notes why the rest of a credential's check is left undone.
func (c *credential) unreached(err error) {
	misconfigured, isMisconfigured := errors.AsType[*sqldb.ConfigError](err)
	switch {
	case isMisconfigured:
		why, fix := whyAndFix(misconfigured.Message)
		c.add(Error, "backend-login", fmt.Sprintf("%s cannot be used, as %s", c, why), fix)
	case sqldb.RefusesLogin(err) || upstream.RefusesLogin(err):
		// The server's words quote parts of the setting.
		c.add(Error, "backend-login", fmt.Sprintf("the backend turns down %s", c), "correct its user, secret or database, or allow it at the backend")
	case errors.Is(err, upstream.ErrPerCaller):
		c.add(Unchecked, "backend-per-caller", fmt.Sprintf("%s was not checked, as %v", c, err), "call one of its tools as a signed-in user")
	default:
		c.add(Unchecked, "backend-down", fmt.Sprintf("%s was not checked to its end: %s", c, outage(err)), "run the check where the backend can be reached")
	}
}

var quotedURL = regexp.MustCompile(`"[a-z]+://[^"]*"`)

// outage leaves out addresses: a URL may hold a key, and a mistyped DSN's host a part of its password.
func outage(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork {
			return errno.Error()
		}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host's name does not resolve"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("no answer came in %v", backendTimeout)
	}
	return quotedURL.ReplaceAllString(err.Error(), "its URL")
}

// within asks one question of a backend.
func within[T any](ctx context.Context, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, backendTimeout)
	defer cancel()
	return ask(ctx)
}
