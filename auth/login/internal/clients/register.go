package clients

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

var registeredID = regexp.MustCompile(`^client_[A-Z2-7]{26,64}$`)

// registered is the answer of RFC 7591, section 3.2.1.
type registered struct {
	metadata
	IssuedAt int64 `json:"client_id_issued_at"`
	// SecretExpiresAt is 0, for never, if there is a secret.
	SecretExpiresAt *int64 `json:"client_secret_expires_at,omitzero"`
}

// Register is the endpoint of RFC 7591. Its caller checks the method, and answers for CORS.
func (r *Registry) Register(w http.ResponseWriter, req *http.Request) {
	if r.store.limits.Disabled {
		http.NotFound(w, req)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxMetadataBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "invalid_client_metadata", fmt.Sprintf("a registration must be at most %d bytes long", maxMetadataBytes))
		return
	}
	var agreed metadata
	if err == nil {
		agreed, err = parseRegistration(body, r.Methods())
	} else {
		err = errors.New("the request's body was cut short")
	}
	switch {
	case errors.Is(err, errRedirect):
		refuse(w, http.StatusBadRequest, "invalid_redirect_uri", err.Error())
	case err != nil:
		refuse(w, http.StatusBadRequest, "invalid_client_metadata", err.Error())
	default:
		r.admit(w, req, agreed)
	}
}

// parseRegistration returns the metadata that Postern agrees to.
func parseRegistration(body []byte, methods []string) (metadata, error) {
	asked, err := decodeMetadata(body)
	if err != nil {
		return metadata{}, err
	}
	if err := asked.checkFlow(); err != nil {
		return metadata{}, err
	}
	offered := asked.offered(methodBasic)
	first := slices.IndexFunc(offered, func(method string) bool { return slices.Contains(methods, method) })
	if first < 0 {
		return metadata{}, fmt.Errorf("token_endpoint_auth_method must be one of %s", strings.Join(methods, ", "))
	}
	agreed := metadata{
		Name: displayName(asked.Name, "Unnamed application"), RedirectURIs: asked.RedirectURIs, Method: offered[first],
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
	if agreed.Method == methodAssertion {
		agreed.KeysURL, agreed.Keys = asked.KeysURL, asked.Keys
		_, err = newKeySource(asked.KeysURL, asked.Keys)
	}
	return agreed, err
}

func (r *Registry) admit(w http.ResponseWriter, req *http.Request, m metadata) {
	answer := registered{metadata: m, IssuedAt: time.Now().Unix()}
	id := "client_" + rand.Text()
	answer.ID = id
	kept := record{Version: recordVersion, Name: m.Name, RedirectURIs: m.RedirectURIs, Method: m.Method, KeysURL: m.KeysURL, Keys: m.Keys}
	if m.Method == methodBasic || m.Method == methodPost {
		answer.Secret, answer.SecretExpiresAt = rand.Text()+rand.Text(), new(int64)
		kept.SecretDigest = digest(answer.Secret)
	}
	wait, err := r.store.add(req.Context(), id, kept, sourceOf(req))
	switch {
	case errors.Is(err, errFull):
		r.log.ErrorContext(req.Context(), "every registered client is in use: raise login.registration.max_clients")
		refuse(w, http.StatusServiceUnavailable, "temporarily_unavailable", "this server has no room for more clients: tell its operator")
	case err != nil:
		r.log.ErrorContext(req.Context(), "a registration was not stored", "error", err)
		refuse(w, http.StatusServiceUnavailable, "temporarily_unavailable", "the registration could not be stored: try again")
	case wait > 0:
		w.Header().Set("Retry-After", strconv.Itoa(ratelimit.Seconds(wait)))
		refuse(w, http.StatusTooManyRequests, "too_many_requests", "too many registrations: try again later")
	default:
		r.log.InfoContext(req.Context(), "a client registered", "client", id, "name", m.Name)
		oidc.WriteJSON(w, http.StatusCreated, answer)
	}
}

func (r *Registry) findRegistered(ctx context.Context, id string) (Client, error) {
	kept, found, err := r.store.get(ctx, id)
	if err != nil {
		return Client{}, r.unavailable(ctx, err)
	}
	if !found {
		return Client{}, ErrUnknown
	}
	client := Client{ID: id, Name: kept.Name, RedirectURIs: kept.RedirectURIs, Origin: Registered, public: kept.Method == methodNone, secretDigest: kept.SecretDigest}
	if kept.Method == methodAssertion {
		client.keys, err = newKeySource(kept.KeysURL, kept.Keys)
	}
	return client, err
}

func refuse(w http.ResponseWriter, status int, code, description string) {
	oidc.WriteJSON(w, status, oidc.Problem{Code: code, Description: description})
}
