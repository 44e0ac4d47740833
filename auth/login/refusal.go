package login

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/server/telemetry"
)

// refusal is an error of RFC 6749, sections 4.1.2.1 and 5.2.
type refusal struct {
	oidc.Problem

	status int
	// cause is for the log alone.
	cause error
}

func (r *refusal) Error() string { return r.Code + ": " + r.Description }

// refuse keeps the description to the characters that the RFC allows in one.
func refuse(code, description string) *refusal {
	description = strings.Map(func(r rune) rune {
		switch {
		case r == '"':
			return '\''
		case r < ' ' || r > '~' || r == '\\':
			return '?'
		default:
			return r
		}
	}, description)
	return &refusal{Problem: oidc.Problem{Code: code, Description: description}, status: http.StatusBadRequest}
}

func (r *refusal) with(status int, cause error) *refusal {
	r.status, r.cause = status, cause
	return r
}

func (r *refusal) isTemporary() bool { return r.status >= http.StatusTooManyRequests }

func (r *refusal) parameters() url.Values {
	return url.Values{"error": {r.Code}, "error_description": {r.Description}}
}

func unavailable(description string, cause error) *refusal {
	return refuse("temporarily_unavailable", description).with(http.StatusServiceUnavailable, cause)
}

// report logs and counts an error, and returns what may be said of it.
func (s *Server) report(ctx context.Context, err error, about ...any) *refusal {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		refused = refuse("server_error", "the login failed; its log says why").with(http.StatusInternalServerError, err)
	}
	level := slog.LevelWarn
	if refused.status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	about = append(about, "error", refused.Code, "reason", refused.Description)
	if refused.cause != nil {
		about = append(about, "cause", fmt.Sprintf("%.1000s", refused.cause))
	}
	s.log.Log(ctx, level, "login refused", about...)
	telemetry.Refused(ctx, refused.Code)
	return refused
}

// about names a sign-in in the log. Its id opens nothing.
func (in signIn) about() []any {
	return []any{"sign_in", in.id, "subject", in.Person.Subject, "client", in.Request.Client, "resource", in.Request.Resource}
}
