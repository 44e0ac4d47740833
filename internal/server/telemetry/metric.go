package telemetry

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Meter returns the meter of the global provider. Instruments that are made
// before the first provider is set, in a package's variables say, report to it.
func Meter() metric.Meter { return otel.Meter(scope) }

// Counter returns a counter. Prometheus sees "postern.a.b" as postern_a_b_total.
func Counter(name, unit, description string) metric.Int64Counter {
	counter, err := Meter().Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	return counter
}

// Gauge returns a gauge that is set, and not observed.
func Gauge(name, description string) metric.Int64Gauge {
	gauge, err := Meter().Int64Gauge(name, metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	return gauge
}

// Seconds returns a histogram of durations. Prometheus sees "postern.a.duration"
// as postern_a_duration_seconds.
func Seconds(name, description string) metric.Float64Histogram {
	// MCP's conventional bounds, and two below them, where most reads fall.
	bounds := metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
	histogram, err := Meter().Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), bounds)
	if err != nil {
		otel.Handle(err)
	}
	return histogram
}

var refusals = Counter("postern.refusals", "{request}", "Requests that were turned away, by reason.")

// Refused counts a request that was turned away. The reason is a constant.
func Refused(ctx context.Context, reason string) {
	refusals.Add(ctx, 1, metric.WithAttributes(attribute.String("reason", reason)))
}

// MayRefuse starts the reasons' counts at zero, so that Prometheus sees the first refusals as a rise.
func MayRefuse(reasons ...string) {
	for _, reason := range reasons {
		refusals.Add(context.Background(), 0, metric.WithAttributes(attribute.String("reason", reason)))
	}
}
