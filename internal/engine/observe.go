package engine

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/telemetry"
)

var requests = telemetry.NewTimer[sent]("postern.step.duration", "The time that a step waited for its backend.")

// sent is a step's request, as its metric sees it.
type sent struct {
	service   string
	kind      catalog.Type
	inEffect  bool
	errorType string
}

// Attributes implements telemetry.Labels.
func (s sent) Attributes() []attribute.KeyValue {
	return telemetry.Given(
		attribute.String("postern.service.name", s.service),
		attribute.String("postern.service.type", string(s.kind)),
		attribute.Bool("postern.step.effect", s.inEffect),
		telemetry.ErrorType.String(s.errorType),
	)
}

// sendObserved is send with a span and a duration, for every kind of backend.
func (r *Run) sendObserved(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	step, service, began := request.Step, request.Step.Credential.Service, time.Now()
	ctx, span := telemetry.StartClient(ctx, service.Name)
	reply, err := r.send(ctx, request)

	labels := sent{service: service.Name, kind: service.Type, inEffect: step.Effect != nil, errorType: telemetry.CodeOf(err)}
	if err == nil && reply.Refusal != nil {
		labels.errorType = telemetry.CodeOf(reply.Refusal.Err)
	}
	requests.Since(ctx, began, labels)
	if watch, ok := ctx.Value(watcherKey{}).(Watcher); ok {
		watch(r, request, reply, err)
	}
	if log := slog.Default(); log.Enabled(ctx, slog.LevelDebug) {
		name, _ := step.Request.Span(service.Name)
		log.DebugContext(ctx, "request", "tool", r.Tool.Name, "step", r.At+1, "request", name, "credential", step.Credential.String(),
			"error", labels.errorType, "ms", time.Since(began).Milliseconds())
	}
	if span.Recording() {
		name, attributes := step.Request.Span(service.Name)
		if reply != nil && reply.Status != 0 {
			attributes = append(attributes, attribute.Int("http.response.status_code", reply.Status))
		}
		span.Rename(name)
		span.Set(labels.Attributes()...)
		span.Set(telemetry.Given(attribute.String("postern.step.id", step.ID), attribute.String("postern.credential.name", step.Credential.Name))...)
		span.Set(attributes...)
		span.EndAs(labels.errorType)
	}
	return reply, err
}
