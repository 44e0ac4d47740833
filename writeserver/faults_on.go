//go:build faults

package writeserver

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/fault"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

// withFaults puts the fault tests' stopping points, and the bug that POSTERN_BUGS names, between the write path and its stores.
func withFaults(o operation.Options) operation.Options {
	switch os.Getenv("POSTERN_BUGS") {
	case "no-chain-check":
		o.Chain = operationtest.NoChainCheck{Chain: o.Chain}
	case "effect-before-intent":
		o.Chain = &operationtest.EffectBeforeIntent{Chain: o.Chain}
	}
	stores := &stoppingStores{Chain: o.Chain, Claims: o.Claims}
	o.Chain, o.Claims = stores, stores
	return o
}

// stoppingStores has the points of this replica's own attempts, and none for what it settles.
// Each attempt of a task also has its own, TRACE-STEP-POINT, whichever replica makes it.
type stoppingStores struct {
	operation.Chain
	operation.Claims
	// dispatching and recorded hold the ids of the operations that have come that far.
	dispatching, recorded sync.Map
}

func (s *stoppingStores) Take(ctx context.Context, claim operation.Claim, lease time.Duration) (string, error) {
	fault.At("looked-up")
	return s.Claims.Take(ctx, claim, lease)
}

func (s *stoppingStores) Append(ctx context.Context, entry chain.Entry) (record chain.Record, err error) {
	id, event := entry.Record.OperationID, entry.Record.Event
	if _, own := s.dispatching.Load(id); event != chain.Intent && (!own || event != chain.Outcome) {
		return s.Chain.Append(ctx, entry)
	}
	before, after, reached := "claimed", "intent-recorded", &s.dispatching
	if event == chain.Outcome {
		before, after, reached = "dispatched", "outcome-recorded", &s.recorded
		s.dispatching.Delete(id)
	}
	if event == chain.Outcome {
		fault.In(id, before)
	} else {
		fault.At(before)
		entry.Guard = labelling(entry.Guard)
	}
	// A stop must not use up the store's time, as it would not just before the request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeGrace)
	defer cancel()
	if record, err = s.Chain.Append(ctx, entry); err == nil {
		reached.Store(id, true)
		fault.In(id, after)
	}
	return record, err
}

// labelling waits for an intent's guard, since only that knows which step of a task comes next.
func labelling(guard func(context.Context, chain.View, *chain.Record) error) func(context.Context, chain.View, *chain.Record) error {
	return func(ctx context.Context, view chain.View, record *chain.Record) error {
		err := guard(ctx, view, record)
		if err == nil && record.Step != "" {
			label := record.TraceID + "-" + record.Step
			fault.Label(record.OperationID, label)
			fault.At(label + "-claimed")
		}
		return err
	}
}

func (s *stoppingStores) Release(ctx context.Context, claim operation.Claim) error {
	if _, own := s.recorded.LoadAndDelete(claim.ID); own {
		defer fault.At("released")
	}
	return s.Claims.Release(ctx, claim)
}
