package auth

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// DemandScope answers 403 insufficient_scope. The challenge also names the
// scopes that the caller already holds on this server, so that a client which
// asks for exactly what it is told loses none of them.
func (g *Guard) DemandScope(w http.ResponseWriter, caller tool.Caller, scopes ...string) {
	refusal := oidc.Problem{Code: "insufficient_scope", Description: fmt.Sprintf("This needs the scope %s.", strings.Join(scopes, " and "))}
	var ask []string
	if from := cmp.Or(g.issuers.named(caller.Issuer), g.issuers[0]); from.stepsUp {
		held := slices.DeleteFunc(slices.Clone(g.scopes), func(s string) bool { return !caller.Holds(s) })
		ask = from.scopesToAsk(append(held, scopes...))
	} else {
		refusal.Description += " The server's operator grants it; signing in again will not."
	}
	g.challenge(w, refusal, ask)
	oidc.WriteJSON(w, http.StatusForbidden, refusal)
}

// demandToken names no error in its challenge, as RFC 6750, section 3.1 asks
// when no token was sent.
func (g *Guard) demandToken(w http.ResponseWriter) {
	g.challenge(w, oidc.Problem{}, g.metadata.Scopes)
	oidc.WriteJSON(w, http.StatusUnauthorized, oidc.Problem{Code: "unauthorized", Description: "Sign in, and send the access token in an Authorization: Bearer header."})
}

func (g *Guard) refuseToken(w http.ResponseWriter) {
	refusal := oidc.Problem{Code: "invalid_token", Description: "The token is expired, malformed or not meant for this server. The server's log says which."}
	g.challenge(w, refusal, g.metadata.Scopes)
	oidc.WriteJSON(w, http.StatusUnauthorized, refusal)
}

// askToRetry sends no challenge, or the client would throw a good token away.
func askToRetry(w http.ResponseWriter) {
	w.Header().Set("Retry-After", strconv.Itoa(int(oidc.RetryEvery.Seconds())))
	oidc.WriteJSON(w, http.StatusServiceUnavailable, oidc.Problem{Code: "temporarily_unavailable", Description: "The token's issuer cannot be reached. Keep the token and try again."})
}

func (g *Guard) challenge(w http.ResponseWriter, refusal oidc.Problem, scopes []string) {
	var params []string
	add := func(name, value string) {
		if value != "" {
			params = append(params, name+"="+strconv.Quote(value))
		}
	}
	add("error", refusal.Code)
	add("resource_metadata", g.metadataURL().String())
	add("scope", strings.Join(scopes, " "))
	add("error_description", refusal.Description)
	w.Header().Set("WWW-Authenticate", "Bearer "+strings.Join(params, ", "))
}
