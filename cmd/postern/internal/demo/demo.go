// Package demo is a sample billing company, and a tour of it by a real MCP
// client that checks each thing it shows.
package demo

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// Options configures a run.
type Options struct {
	// Dir keeps the company. Without it, a temporary folder does, until Run returns.
	Dir string
	// Once ends the run after the tour.
	Once bool
	// Tasks is as in dev.Options.
	Tasks    bool
	Listen   dev.Address
	Out, Log io.Writer
}

// Run gives the tour, and then serves until ctx ends.
func Run(ctx context.Context, opts Options) (err error) {
	dir := opts.Dir
	if dir == "" {
		if dir, err = os.MkdirTemp("", "postern-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	company, err := openCompany(ctx, dir)
	if err != nil {
		return err
	}
	defer company.close()

	var level slog.LevelVar
	level.Set(slog.LevelError) // The tour provokes refusals, and tells of them itself.
	stack, err := dev.Start(ctx, dev.Options{
		Catalog:        company.catalog,
		Listen:         opts.Listen,
		Tasks:          opts.Tasks,
		ApproverGroups: []string{"finance"},
		Logger:         terminal.Logger(opts.Log, &level),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()

	p := terminal.NewPrinter(opts.Out)
	t, err := newTour(ctx, p, stack, company)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	t.unattended = opts.Once
	if err := t.give(ctx); err != nil {
		return err
	}
	if opts.Dir == "" {
		p.Line("\nThe company is removed on exit. To keep it and read its catalog: postern demo --dir DIR")
	} else {
		p.Line("\nEdit the catalog, and serve it with: postern dev -c %s", terminal.ShellWord(company.catalog))
	}
	if opts.Once {
		p.Line("Without --once, the demo keeps serving and shows how to connect your own client.")
		return nil
	}
	level.Set(slog.LevelInfo)
	return t.keepServing(ctx)
}

// keepServing shows the large refund's outcome meanwhile, if a person decides it.
func (t *tour) keepServing(ctx context.Context) error {
	t.stack.Guide(t.Printer)
	t.Heading("A refund is waiting for you. Open this, sign in, and approve or deny it")
	t.Line("  %s", t.link)

	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following.Go(func() {
		if err := t.followDecision(ctx); err != nil && ctx.Err() == nil {
			t.Line("%s %v", t.Yellow("The refund could not be followed:"), err)
		}
	})
	return t.stack.Wait(ctx)
}
