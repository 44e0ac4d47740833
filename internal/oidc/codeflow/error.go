package codeflow

import (
	"fmt"
	"net/http"
	"slices"
)

// TokenError is a failure of the token endpoint, less the rest of its reply, which may repeat a secret.
type TokenError struct {
	Status int
	Code   string
}

func (e TokenError) Error() string {
	text := fmt.Sprintf("the token endpoint answered %d %.40q", e.Status, e.Code)
	if e.BlamesClient() {
		text += "; check this client's id and secret at the provider"
	}
	return text
}

// BlamesClient reports whether the client's id or secret may be wrong.
func (e TokenError) BlamesClient() bool {
	// The last is GitHub's.
	codes := []string{"invalid_client", "unauthorized_client", "incorrect_client_credentials"}
	return slices.Contains(codes, e.Code) || (e.Code == "" && e.Status == http.StatusUnauthorized)
}

// Ambiguous reports the answer that Gitea gives to a bad code or a spent refresh token, and to a wrong secret too.
func (e TokenError) Ambiguous() bool {
	return e.Code == "unauthorized_client" && e.Status == http.StatusBadRequest
}

// BlamesGrant goes by what the code is not, since providers have many for a
// grant that has ended: invalid_grant, invalid_request, access_denied, interaction_required.
func (e TokenError) BlamesGrant() bool {
	others := []string{"", "unsupported_grant_type", "server_error", "temporarily_unavailable", "slow_down"}
	return e.Status <= http.StatusForbidden && !e.BlamesClient() && !slices.Contains(others, e.Code)
}
