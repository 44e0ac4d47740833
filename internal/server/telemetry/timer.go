package telemetry

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Labels names one series of a metric. Its values must come from a small, fixed set.
type Labels interface {
	comparable
	Attributes() []attribute.KeyValue
}

// Timer is a histogram of durations that builds each series' attributes once.
type Timer[L Labels] struct {
	histogram metric.Float64Histogram

	mu     sync.RWMutex
	series map[L][]metric.RecordOption
}

// NewTimer returns a Timer that is named as Seconds names a histogram.
func NewTimer[L Labels](name, description string) *Timer[L] {
	return &Timer[L]{histogram: Seconds(name, description), series: map[L][]metric.RecordOption{}}
}

// Since records the time that has passed since began.
func (t *Timer[L]) Since(ctx context.Context, began time.Time, labels L) {
	t.mu.RLock()
	options := t.series[labels]
	t.mu.RUnlock()
	if options == nil {
		options = []metric.RecordOption{metric.WithAttributes(labels.Attributes()...)}
		t.mu.Lock()
		t.series[labels] = options
		t.mu.Unlock()
	}
	t.histogram.Record(ctx, time.Since(began).Seconds(), options...)
}

// Given returns the attributes that have a value.
func Given(attributes ...attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attributes, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
}
