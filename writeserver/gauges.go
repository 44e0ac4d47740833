package writeserver

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// gaugeTimeout is the longest that a store can hold up a scrape.
const gaugeTimeout = 2 * time.Second

// gauges are read at each scrape or export, so they cost nothing when nobody looks.
type gauges struct {
	*Server
	storeUp, headSeq, headTime, unknown, partlyDone, pending, pauses metric.Int64Observable
}

// startMetrics returns a registration that must end before the stores close.
func (s *Server) startMetrics() (metric.Registration, error) {
	var faults error
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Int64Observable {
		made, err := telemetry.Meter().Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		all, faults = append(all, made), errors.Join(faults, err)
		return made
	}
	g := gauges{
		Server:     s,
		storeUp:    gauge("postern.store.up", "", "1 if this replica can use the store, and else 0."),
		headSeq:    gauge("postern.audit.head.seq", "", "The number of the audit chain's newest record."),
		headTime:   gauge("postern.audit.head.timestamp", "s", "When the audit chain's newest record was made, or 0 if it has none."),
		unknown:    gauge("postern.unknown_operations", "{operation}", "Writes whose outcome is unknown and not yet settled."),
		partlyDone: gauge("postern.partly_done_operations", "{operation}", "Tasks that have stopped with some of their effects standing."),
		pauses:     gauge("postern.pauses", "{pause}", "The pauses that are in force for writes."),
		pending:    gauge("postern.pending_approvals", "{request}", "Writes that wait for a person."),
	}
	if faults != nil {
		return nil, faults
	}
	return telemetry.Meter().RegisterCallback(g.observe, all...)
}

// observe leaves out what it cannot read. An error would cost the scrape every other metric.
func (g gauges) observe(ctx context.Context, o metric.Observer) error {
	ctx, cancel := context.WithTimeout(ctx, gaugeTimeout)
	defer cancel()
	var auditErr, redisErr error
	var head *chain.Record
	var pending, pauses *int
	var asking sync.WaitGroup
	asking.Go(func() { redisErr = g.stores.pingRedis(ctx) })
	asking.Go(func() { auditErr = g.stores.chain.Ping(ctx) })
	asking.Go(func() { head = headOf(ctx, g.stores.chain) })
	asking.Go(func() { g.live.Use(func(current *generation) { pending = current.pendingApprovals(ctx) }) })
	asking.Go(func() {
		if count, err := g.journal.CountPauses(ctx); err == nil {
			pauses = &count
		}
	})
	asking.Wait()

	g.observeStore(o, "audit", auditErr)
	g.observeStore(o, "redis", redisErr)
	if head != nil {
		o.ObserveInt64(g.headSeq, head.Seq)
		o.ObserveInt64(g.headTime, max(0, head.Time.Unix()))
	}
	if pending != nil {
		o.ObserveInt64(g.pending, int64(*pending))
	}
	if pauses != nil {
		o.ObserveInt64(g.pauses, int64(*pauses))
	}
	if count, known := g.journal.Count(operation.Unknown); known {
		o.ObserveInt64(g.unknown, int64(count))
	}
	if count, known := g.journal.Count(operation.PartlyDone); known {
		o.ObserveInt64(g.partlyDone, int64(count))
	}
	return nil
}

func (g gauges) observeStore(o metric.Observer, name string, err error) {
	var up int64
	if err == nil {
		up = 1
	}
	o.ObserveInt64(g.storeUp, up, metric.WithAttributes(attribute.String("store", name)))
}

// headOf is nil if the chain cannot be read, and the zero record if it is empty.
func headOf(ctx context.Context, store *chain.Chain) *chain.Record {
	head := new(chain.Record)
	for record, err := range store.SearchParts(ctx, chain.Filter{Limit: 1}) {
		if head = &record; err != nil {
			return nil
		}
	}
	return head
}

func (g *generation) pendingApprovals(ctx context.Context) *int {
	if g.approvals == nil {
		return new(0)
	}
	count, err := g.approvals.CountPending(ctx)
	if err != nil {
		return nil
	}
	return &count
}
