package dev

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
)

// front is what dev itself makes of one catalog: the login with its scopes, and
// the routes to the servers, which keep generations of their own.
type front struct {
	http.Handler
	login        *issuer
	layout       layout
	redirectURIs map[string]string
}

// Drain implements reload.Generation. Close waits for calls without a bound.
func (*front) Drain() time.Duration { return 0 }

// Close implements reload.Generation.
func (*front) Close() {}

// layout is what decides which servers run, and what is laid over their catalog.
type layout struct {
	reads, writes, ownStores bool
	grants                   []grantEntry
	operators                string
}

func layoutOf(c *catalog.Catalog) layout {
	return layout{
		reads: servesReads(c), writes: len(c.WriteTools()) > 0, ownStores: c.Write != nil,
		grants: admitAll(c, "").Grants, operators: pagesAt("", c).Operators,
	}
}

func (l layout) changeTo(next layout) string {
	switch {
	case l.reads != next.reads:
		return "the read server got its first tool, or lost its last"
	case l.writes != next.writes:
		return "the write server got its first tool, or lost its last"
	case l.ownStores != next.ownStores:
		return "the `write` section was added or removed"
	case l.operators != next.operators:
		return "`write.approvals.operators` was added or removed"
	case !reflect.DeepEqual(l.grants, next.grants):
		return "the scopes have changed, and are more than a token holds"
	default:
		return ""
	}
}

// Reload serves the catalog as it is now, or logs why it cannot.
func (s *Stack) Reload(ctx context.Context) error { return s.live.Reload(ctx) }

func (s *Stack) rebuild(ctx context.Context, c *catalog.Catalog, earlier *front) (*front, error) {
	if change := earlier.layout.changeTo(layoutOf(c)); change != "" {
		return nil, fmt.Errorf("%s; restart postern dev", change)
	}
	login, err := earlier.login.forCatalog(c, c)
	if err != nil {
		return nil, err
	}
	// It must know a new account before a server asks for it.
	login.current.Store(login)
	if s.write != nil {
		err = s.write.Reload(ctx)
	}
	if s.read != nil && err == nil {
		err = s.read.Reload(ctx)
	}
	if err != nil {
		login.current.Store(earlier.login)
		return nil, err
	}
	next := &front{Handler: s.routes(login), login: login, layout: earlier.layout, redirectURIs: redirectURIs(c, login.origin)}
	logNewAccounts(s.log, earlier.redirectURIs, next.redirectURIs)
	return next, nil
}
