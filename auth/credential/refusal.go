package credential

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/tool"
)

// refusal is the part of an issuer's error reply that is safe to log. The
// rest may quote the request. It is zero if the issuer sent no such reply.
type refusal struct {
	status int
	code   string
}

func refusalOf(err error) refusal {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return refusal{}
	}
	r := refusal{status: reply.Response.StatusCode}
	switch reply.ErrorCode {
	case "invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "invalid_target", "invalid_token",
		"unauthorized_client", "unsupported_grant_type", "access_denied", "server_error", "temporarily_unavailable":
		r.code = reply.ErrorCode
	}
	return r
}

func (r refusal) Error() string {
	switch {
	case r.status/100 == 3:
		return fmt.Sprintf("the token endpoint answered %d, and no redirect is followed; give its final address as token_url", r.status)
	case r.code == "":
		return fmt.Sprintf("the token endpoint answered %d", r.status)
	default:
		return fmt.Sprintf("the token endpoint answered %d %s", r.status, r.code)
	}
}

// isTemporary reports whether the same request may succeed in a while.
func (r refusal) isTemporary() bool {
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

func (r refusal) blamesClient() bool {
	return r.code == "invalid_client" || (r.code == "" && r.status == http.StatusUnauthorized)
}

// mayBlameClient also covers how issuers say that they found no secret.
func (r refusal) mayBlameClient() bool {
	vague := r.code == "" || r.code == "invalid_request" || r.code == "unauthorized_client"
	return r.blamesClient() || (vague && (r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized))
}

// blamesSubject follows RFC 8693, section 2.2.2, and what issuers send in practice.
func (r refusal) blamesSubject() bool {
	return slices.Contains([]string{"invalid_request", "invalid_grant", "invalid_token", "access_denied"}, r.code)
}

// explain words a failed request for the model, with a cause that holds no secret.
func (r tokenRequest) explain(err error) *tool.Error {
	down := tool.Errorf(tool.Unavailable, "The service that signs this tool in is not answering, so the backend was not asked. Try again shortly.")
	switch refused := refusalOf(err); {
	case refused == refusal{}:
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		reason := secret.New(r.secret, r.subject.Reveal()).RedactString(err.Error())
		return down.Because(fmt.Errorf("asking the token endpoint: %.300s", reason))
	case refused.isTemporary():
		return down.Because(refused)
	case r.isExchange() && refused.blamesSubject():
		return tool.Errorf(tool.Forbidden, "The user's sign-in was not accepted for this backend. Tell the user, who may need access or a new sign-in.").Because(refused)
	default:
		return unusable(refused)
	}
}
