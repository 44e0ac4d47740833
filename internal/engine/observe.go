package engine

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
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

	labels := sent{service: service.Name, kind: service.Type, inEffect: step.InEffect, errorType: telemetry.CodeOf(err)}
	if err == nil && reply.Refusal != nil {
		labels.errorType = telemetry.CodeOf(reply.Refusal.Err)
	}
	requests.Since(ctx, began, labels)
	if span.Recording() {
		name, attributes := describe(step, reply)
		span.Rename(name)
		span.Set(labels.Attributes()...)
		span.Set(telemetry.Given(attribute.String("postern.step.id", step.ID), attribute.String("postern.credential.name", step.Credential.Name))...)
		span.Set(attributes...)
		span.EndAs(labels.errorType)
	}
	return reply, err
}

var databaseSystems = map[catalog.Type]string{catalog.Postgres: "postgresql", catalog.MySQL: "mysql", catalog.SQLite: "sqlite"}

// describe leaves out the statement, the path and the file, which arguments can be part of.
func describe(step *catalog.Step, reply *backend.Reply) (name string, attributes []attribute.KeyValue) {
	service := step.Credential.Service
	switch {
	case step.SQL != nil:
		return "sql " + service.Name, append(attributes, attribute.String("db.system.name", databaseSystems[service.Type]))
	case step.HTTP != nil:
		if reply != nil {
			text, _ := reply.Fields.Get("status").(value.Number)
			status, _ := strconv.Atoi(string(text))
			attributes = append(attributes, attribute.Int("http.response.status_code", status))
		}
		return step.HTTP.Method + " " + service.Name, append(attributes, attribute.String("http.request.method", step.HTTP.Method))
	case step.MCP != nil:
		return "tools/call " + step.MCP.Tool, append(attributes, attribute.String("mcp.method.name", "tools/call"), attribute.String("gen_ai.tool.name", step.MCP.Tool))
	default:
		return "file " + service.Name, nil
	}
}
