package login

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/server/telemetry"
)

var (
	issued      = telemetry.Counter("postern.login.tokens", "{token}", "Tokens that the login issued, by grant type.")
	revocations = telemetry.Counter("postern.login.revocations", "{sign_in}", "Sign-ins that were revoked, by reason.")
)

func by(name, value string) metric.AddOption {
	return metric.WithAttributes(attribute.String(name, value))
}

// startCounts lets Prometheus see the first of each as a rise.
func startCounts() {
	telemetry.MayRefuse("access_denied", "invalid_client", "invalid_grant", "server_error", "temporarily_unavailable")
	for _, grant := range []string{"authorization_code", "refresh_token", jwtBearer} {
		issued.Add(context.Background(), 0, by("grant", grant))
	}
	for _, why := range []ending{byClient, byPerson, codeMisused, tokenReused, providerRefused, notAllowed} {
		revocations.Add(context.Background(), 0, by("reason", string(why)))
	}
}
