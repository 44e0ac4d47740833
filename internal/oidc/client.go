package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	// FetchTimeout bounds a request to an issuer.
	FetchTimeout = 10 * time.Second
	maxRedirects = 5
)

// NewClient returns a client for requests to issuers. It keeps each request on
// TLS, and bounds its time and its reply. base may be nil.
func NewClient(base *http.Client) *http.Client {
	client := *cmp.Or(base, http.DefaultClient)
	client.Timeout = cmp.Or(client.Timeout, FetchTimeout)
	client.Transport = guarded{cmp.Or(client.Transport, http.DefaultTransport)}
	client.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}
	return &client
}

type guarded struct{ next http.RoundTripper }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := requireTLS(r.URL); err != nil {
		return nil, err
	}
	reply, err := g.next.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, MaxDocumentBytes)
	}
	return reply, err
}

// Send reads the whole reply to a request. The client comes from NewClient.
func Send(client *http.Client, request *http.Request) (safehttp.Reply, error) {
	reply, err := safehttp.Send(client, request, MaxDocumentBytes)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch failure, unanswered := errors.AsType[*url.Error](err); {
	case unanswered:
		err = fmt.Errorf("%s does not answer (%w)", request.URL.Redacted(), failure.Err)
	case tooLarge:
		err = fmt.Errorf("the reply of %s is too large (larger than %d bytes)", request.URL.Redacted(), MaxDocumentBytes)
	case err != nil:
		err = fmt.Errorf("the reply of %s cannot be read (%w)", request.URL.Redacted(), err)
	}
	return reply, err
}

// StatusError is an answer with a status that does not belong there.
type StatusError struct {
	Address string
	Status  int
}

func (e StatusError) Error() string { return fmt.Sprintf("%s answers %d", e.Address, e.Status) }

// ErrNotDocument is wrapped by the error for a 200 with some other content.
var ErrNotDocument = errors.New("does not give the JSON document that belongs there")

// oddMembersAbsent keeps a member of the wrong type, which the reader may have no use for, from spoiling a document.
var oddMembersAbsent = json.WithUnmarshalers(json.JoinUnmarshalers(orAbsent[string](), orAbsent[[]string](), orAbsent[bool]()))

func orAbsent[T any]() *json.Unmarshalers {
	return json.UnmarshalFunc(func(text []byte, member *T) error {
		if json.Unmarshal(text, member, value.Lenient) != nil {
			*member = *new(T)
		}
		return nil
	})
}

// GetJSON decodes a public document into a struct. The client comes from NewClient.
func GetJSON[T any](ctx context.Context, client *http.Client, address string, into *T) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	switch reply, err := Send(client, request); {
	case err != nil:
		return err
	case reply.Status != http.StatusOK:
		return StatusError{address, reply.Status}
	case json.Unmarshal(reply.Body, into, value.Lenient, oddMembersAbsent) != nil:
		return fmt.Errorf("%s %w", address, ErrNotDocument)
	}
	return nil
}
