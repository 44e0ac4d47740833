package reload

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/server/telemetry"
)

var (
	reloads    = telemetry.Counter("postern.catalog.reloads", "{reload}", "Reloads of the catalog, by result.")
	staleGauge = telemetry.Gauge("postern.catalog.stale", "1 if the last reload failed, so that an earlier catalog serves, and else 0.")
)

// startCounting starts at zero, so that Prometheus sees the first reload as a rise.
func startCounting(ctx context.Context, server string) {
	addReloads(ctx, server, "succeeded", 0)
	addReloads(ctx, server, "failed", 0)
	setStale(ctx, server, 0)
}

func count(ctx context.Context, server string, err error) {
	result, stale := "succeeded", int64(0)
	if err != nil {
		result, stale = "failed", 1
	}
	addReloads(ctx, server, result, 1)
	setStale(ctx, server, stale)
}

func addReloads(ctx context.Context, server, result string, n int64) {
	reloads.Add(ctx, n, metric.WithAttributes(attribute.String("server", server), attribute.String("result", result)))
}

func setStale(ctx context.Context, server string, stale int64) {
	staleGauge.Record(ctx, stale, metric.WithAttributes(attribute.String("server", server)))
}
