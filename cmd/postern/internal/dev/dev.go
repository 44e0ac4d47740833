// Package dev runs a catalog on one machine: both servers and a login, in one
// process and on one loopback port.
package dev

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

const (
	readPath     = "/read/mcp"
	writePath    = "/write/mcp"
	loginPath    = "/login"
	signInPath   = "/sign-in"
	pagesPath    = "/approvals"
	metadataPath = "/.well-known/oauth-protected-resource"
)

// Options says what to run, and where.
type Options struct {
	Catalog string
	Listen  Address
	Logger  *slog.Logger
	// As gives the caller's Subject, Email and Groups, in both tokens.
	As tool.Caller
	// ApproverGroups are filled in on the sign-in page.
	ApproverGroups []string
	// Tasks sets `write.tasks`, which a catalog with no `write` section cannot.
	Tasks bool
}

// Stack is a running catalog.
type Stack struct {
	Catalog string `json:"catalog"`
	State   State  `json:"state"`
	// Read or Write is nil if the catalog has no tool for it.
	Read  *Endpoint `json:"read,omitzero"`
	Write *Endpoint `json:"write,omitzero"`
	// Pages is the URL of the pages for approvers and operators, which come with Write.
	Pages string `json:"pages,omitzero"`
	// Accounts is nil unless a tool acts under a person's own.
	Accounts *Accounts `json:"accounts,omitzero"`
	// AuditKey is the file of the chain's public key, if the chain is in State.
	AuditKey string `json:"audit_key,omitzero"`
	// Notes say what runs otherwise than the user may expect.
	Notes []string `json:"notes,omitzero"`

	host    string
	tasks   bool
	log     *slog.Logger
	read    *readserver.Server
	write   *writeserver.Server
	live    *reload.Live[*front]
	stopped chan error
	closers []func() error
}

// Endpoint is all that a client needs to use one server.
type Endpoint struct {
	Name  string   `json:"-"`
	URL   string   `json:"url"`
	Token string   `json:"token"`
	Tools []string `json:"tools"`
}

func (s *Stack) endpoints() []*Endpoint {
	return slices.DeleteFunc([]*Endpoint{s.Read, s.Write}, func(e *Endpoint) bool { return e == nil })
}

// Start serves a catalog until Close.
func Start(ctx context.Context, opts Options) (*Stack, error) {
	s := &Stack{Catalog: opts.Catalog, log: cmp.Or(opts.Logger, slog.Default()), stopped: make(chan error, 1)}
	if err := s.start(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Wait reloads the catalog when its files change. It returns when ctx ends, or with an error if serving does.
func (s *Stack) Wait(ctx context.Context) error {
	go s.live.Watch(ctx)
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.stopped:
		return err
	}
}

// Close lets calls finish and their records reach the chain, and then stops.
func (s *Stack) Close() error {
	var err error
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (s *Stack) start(ctx context.Context, opts Options) (err error) {
	var listener net.Listener
	build := func(ctx context.Context, c *catalog.Catalog, earlier *front) (_ *front, err error) {
		if earlier != nil {
			return s.rebuild(ctx, c, earlier)
		}
		if s.State, err = openState(s.Catalog); err != nil {
			return nil, err
		}
		if listener, err = s.listen(opts.Listen); err != nil {
			return nil, err
		}
		return s.open(ctx, c, listener.Addr().String(), opts)
	}
	s.live, err = reload.Start(ctx, reload.Options[*front]{
		Server: "dev", Source: catalog.Source{File: opts.Catalog}, Build: build, Logger: s.log,
	})
	if err != nil {
		return err
	}
	server := server.HTTP(s.live.Handler(func(f *front) http.Handler { return f }))
	s.closers = append(s.closers, func() error { defer s.live.Close(); return server.Shutdown(context.Background()) })
	go func() { s.stopped <- server.Serve(listener) }()
	return nil
}

func (s *Stack) open(ctx context.Context, declared *catalog.Catalog, host string, opts Options) (*front, error) {
	login, err := newIssuer(s.State, "http://"+host, declared, declared, opts)
	if err != nil {
		return nil, err
	}
	s.closers, s.tasks = append(s.closers, login.close), opts.Tasks
	patch, err := s.plan(declared, login, "http://"+host)
	if err != nil {
		return nil, err
	}
	s.describeAccounts(declared, "http://"+host)
	// An interrupt must drain the servers through Close, not cut them off.
	handler, err := s.assemble(context.WithoutCancel(ctx), patch, login, host, opts.Logger)
	if err == nil {
		err = s.State.saveAddress(host)
	}
	return &front{Handler: handler, login: login, layout: layoutOf(declared), redirectURIs: redirectURIs(declared, login.origin)}, err
}

func openState(catalog string) (State, error) {
	state, err := StateOf(catalog)
	if err != nil {
		return "", err
	}
	return state, state.create()
}

func (s *Stack) listen(address Address) (net.Listener, error) {
	listener, moved, err := address.listen(DefaultAddress)
	if err != nil {
		return nil, err
	}
	if moved {
		s.Notes = append(s.Notes, DefaultAddress+" is taken, so this run has other URLs.")
	}
	// Shutdown closes it first, unless the start fails.
	s.closers = append(s.closers, func() error { _ = listener.Close(); return nil })
	return listener, nil
}

// plan decides which servers run, and returns what to lay over their catalog.
func (s *Stack) plan(declared *catalog.Catalog, login *issuer, origin string) (_ []byte, err error) {
	patch := overrides{Auth: admitAll(declared, s.State), Login: accountsAlone()}
	patch.Read = serverSection{URL: origin + readPath, Pauses: s.State.pausesFile(), AccountsSecret: accountsSecret(login.secret, config.ReadSide)}
	if patch.Auth.Grants != nil {
		s.Notes = append(s.Notes, "The catalog has more scopes than a token holds, so every token reaches every tool.")
	}
	if declared.Auth != nil {
		s.Notes = append(s.Notes, "The catalog's issuers and grants are not used: these tokens reach every tool.")
	}
	if servesReads(declared) {
		if s.Read, err = login.admit("read", origin+readPath, declared.ReadTools()); err != nil {
			return nil, err
		}
	}
	if tools := declared.WriteTools(); len(tools) > 0 {
		if s.Write, err = login.admit("write", origin+writePath, tools); err != nil {
			return nil, err
		}
		s.Pages = origin + pagesPath
		if patch.Write, err = s.planWrites(declared); err != nil {
			return nil, err
		}
		patch.Write.AccountsSecret = accountsSecret(login.secret, config.WriteSide)
	}
	return patch.encode()
}

func (s *Stack) planWrites(declared *catalog.Catalog) (*serverSection, error) {
	section := &serverSection{URL: s.Write.URL, Approvals: pagesAt(s.Pages, declared), Tasks: s.tasks}
	if declared.Write != nil {
		s.Notes = append(s.Notes, "Writes use the Redis, the secret and the audit store of the catalog's write section.")
		return section, nil
	}
	stopRedis, err := section.embedStores(s.State)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error { stopRedis(); return nil })
	s.AuditKey = s.State.Key(keys.AuditPublic)
	return section, nil
}
