package dev

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

// assemble builds the same servers that postern-read and postern-write run.
func (s *Stack) assemble(ctx context.Context, patch []byte, login *issuer, host string, logger *slog.Logger) (_ http.Handler, err error) {
	client := &http.Client{Transport: login}
	logger = slog.New(serversLog{cmp.Or(logger, slog.Default()).Handler()})
	if s.Read != nil {
		if err := s.followPauses(ctx); err != nil {
			return nil, err
		}
		if s.read, err = readserver.New(ctx, readserver.Options{Catalog: s.Catalog, Overrides: patch, IssuerClient: client, Logger: logger}); err != nil {
			return nil, err
		}
		s.closers = append(s.closers, s.read.Close)
	}
	if s.Write != nil {
		if s.write, err = writeserver.New(ctx, writeserver.Options{Catalog: s.Catalog, Overrides: patch, IssuerClient: client, Logger: logger}); err != nil {
			return nil, err
		}
		s.closers = append(s.closers, s.write.Close)
	}
	s.host = host
	return s.routes(login), nil
}

func (s *Stack) routes(login *issuer) http.Handler {
	router := http.NewServeMux()
	router.Handle(loginPath+"/", ownPagesOnly(s.host, login))
	router.Handle("/.well-known/", ownPagesOnly(s.host, login))
	router.Handle(signInPath, ownPagesOnly(s.host, http.NewCrossOriginProtection().Handler(login.provider)))
	mount := func(path string, handler http.Handler) {
		for _, slash := range []string{"", "/{$}"} {
			router.Handle(path+slash, login.acceptPrinted(path, handler))
			router.Handle(metadataPath+path+slash, login.advertise(handler))
		}
	}
	if s.read != nil {
		mount(readPath, s.read.Handler())
	}
	if s.write != nil {
		mount(writePath, s.write.Handler())
		pages := ownPagesOnly(s.host, s.write.Pages())
		router.Handle(pagesPath, pages)
		router.Handle(pagesPath+"/", pages)
	}
	return router
}

// serversLog drops the advice to add grants, which dev has itself removed, and
// each server's word on a reload, which dev gives once for all.
type serversLog struct{ slog.Handler }

func (h serversLog) Handle(ctx context.Context, record slog.Record) error {
	advises := false
	record.Attrs(func(attr slog.Attr) bool {
		advises = attr.Key == "warning" && strings.Contains(attr.Value.String(), "`auth.grants`")
		return !advises
	})
	if advises || record.Message == reload.Reloaded || record.Message == reload.Refused {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
