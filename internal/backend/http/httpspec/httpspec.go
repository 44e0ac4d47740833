// Package httpspec declares the keys of an HTTP API's service, credentials and steps.
package httpspec

import (
	"time"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Backend declares the services of `type: http`.
var Backend = &spec.Backend{
	Action:      "http",
	StepKeys:    []string{"safe"},
	Reply:       expr.Fields{"status": expr.Int, "headers": expr.Any, "links": expr.Any, "body": expr.Any, "text": expr.String},
	Remote:      true,
	Blocks:      true,
	Functions:   true,
	ServiceKeys: func(*yamldoc.Node) []string { return []string{"url", "headers", "idempotency"} },
	Service:     loadService,
	Request:     loadRequest,
}

func loadService(n *yamldoc.Node) spec.Service {
	service := LoadRemote(n)
	service.Idempotency = loadIdempotency(n.Get("idempotency"))
	return service
}

func loadIdempotency(n *yamldoc.Node) *spec.Idempotency {
	if n == nil {
		return nil
	}
	n = n.Only("header", "kept_for")
	return &spec.Idempotency{
		Header:  headerName(n.Need("header", "name the header that the API reads, such as Idempotency-Key")),
		KeptFor: n.Need("kept_for", "say how long the API remembers a key, such as 24h").Duration(0, time.Second, config.Year),
	}
}
