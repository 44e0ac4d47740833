package dev

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/writeserver"
)

// pausesFile is the read server's `read.pauses`.
func (s State) pausesFile() string { return filepath.Join(string(s), "pauses.yaml") }

// Selectors is what a file of pauses holds of them.
func Selectors(inForce []writeserver.PauseInForce) (selectors []pause.Selector) {
	for _, p := range inForce {
		selectors = append(selectors, pause.Selector{Kind: pause.Kind(p.Kind), Name: p.Name})
	}
	return selectors
}

// followPauses keeps the read server's file the same as the chain, so that one pause stops reads too.
func (s *Stack) followPauses(ctx context.Context) error {
	written, _ := s.State.pauses(ctx) // There may be no chain yet.
	if err := pause.Save(s.State.pausesFile(), written); err != nil {
		return err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	var following sync.WaitGroup
	following.Go(func() {
		for wait.For(life, time.Second/2) {
			if now, err := s.State.pauses(life); err == nil && !slices.Equal(now, written) && pause.Save(s.State.pausesFile(), now) == nil {
				written = now
			}
		}
	})
	s.closers = append(s.closers, func() error { stop(); following.Wait(); return nil })
	return nil
}

func (s State) pauses(ctx context.Context) ([]pause.Selector, error) {
	chain, err := audit.Open(ctx, audit.Options{Store: s.Store()})
	if err != nil {
		return nil, err
	}
	defer chain.Close()
	inForce, err := writeserver.Pauses(ctx, chain)
	return Selectors(inForce), err
}
