package oidc

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

// Problem is an error as RFC 6749, section 5.2, and RFC 6750, section 3, word it.
type Problem struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// WriteJSON answers with a body that nobody may cache, since it may hold a token.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, value.Lenient) // It fails only if the client has gone.
}
