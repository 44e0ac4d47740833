// Package clients knows the applications that people sign in to: those of the
// catalog, those that register (RFC 7591), and those whose id is the URL of a
// client ID metadata document.
package clients

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// The text of every error of Find and Authenticate may be shown to anyone.
// Causes that may not are logged.
var (
	// ErrUnknown means that no client has the id.
	ErrUnknown = errors.New("this client_id is not registered here")
	// ErrUnavailable means that trying again may help. Any other error is the client's fault.
	ErrUnavailable = errors.New("the client cannot be checked just now")
)

// Origin says who vouches for a client's name and redirect URIs.
type Origin int

const (
	// Catalog clients were listed by the operator.
	Catalog Origin = iota + 1
	// Registered clients described themselves, and nobody vouches for them.
	Registered
	// Document clients are described by the host in their id.
	Document
)

// Client is an application that people sign in to.
type Client struct {
	ID string
	// Name is one short line of text, and never empty.
	Name         string
	RedirectURIs []string
	Origin       Origin
	// Proved is set by Authenticate if the request had a secret or a signature.
	// A client may offer both that and "none", so what it was given with proof
	// must not be renewed without.
	Proved bool

	public       bool
	secretDigest []byte
	keys         keySource
}

// Listed is a client of the catalog. Without a Secret it is public.
type Listed struct {
	ID, Name     string
	RedirectURIs []string
	Secret       string
}

// Registration bounds dynamic registration, across all replicas.
type Registration struct {
	Disabled bool
	// MaxClients defaults to 10,000. At the limit, a new client takes the place
	// of the one that has been out of use longest.
	MaxClients int
	// PerSecond and Burst limit each source address, and default to 1 and 20.
	// All addresses together get ten times as much.
	PerSecond float64
	Burst     int
}

// Documents configures client ID metadata documents, and the fetching of clients' keys.
type Documents struct {
	Disabled bool
	// AllowPrivate holds the addresses that may be dialled though they are not public.
	AllowPrivate []netip.Prefix
	// RootCAs replaces the system's authorities.
	RootCAs *x509.CertPool
}

// Options configures a Registry.
type Options struct {
	// URL is the issuer. It, or its /token or /revoke, is the audience of a client's assertion.
	URL string
	// Redis is needed unless Registration and Documents are both disabled.
	Redis        redis.UniversalClient
	Clients      []Listed
	Registration Registration
	Documents    Documents
	// InUseFor is the longest that a sign-in lasts, 30 days by default. For so
	// long after Used, nothing takes a registered client's place.
	InUseFor time.Duration
	Logger   *slog.Logger
}

// Registry finds and authenticates clients. It is safe for concurrent use.
type Registry struct {
	issuer    string
	listed    map[string]Client
	store     store
	documents *remote[Client] // nil if disabled, as is keySets
	keySets   *remote[keySet]
	log       *slog.Logger
}

// New returns a Registry. It connects to nothing.
func New(opts Options) (*Registry, error) {
	limits := opts.Registration
	if limits.MaxClients < 0 || limits.PerSecond < 0 || limits.Burst < 0 || opts.InUseFor < 0 {
		return nil, errors.New("the limits of registration must not be negative")
	}
	if opts.Redis == nil && (!limits.Disabled || !opts.Documents.Disabled) {
		return nil, errors.New("registration and metadata documents need Redis")
	}
	limits.MaxClients, limits.PerSecond, limits.Burst = cmp.Or(limits.MaxClients, 10_000), cmp.Or(limits.PerSecond, 1), cmp.Or(limits.Burst, 20)
	r := &Registry{
		issuer: opts.URL,
		listed: map[string]Client{},
		store:  store{redis: opts.Redis, limits: limits, inUseFor: cmp.Or(opts.InUseFor, 30*day)},
		log:    cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}
	if !opts.Documents.Disabled {
		f := newFetcher(opts.Documents)
		r.documents, r.keySets = newRemote(f, parseDocument), newRemote(f, func(_ string, body []byte) (keySet, error) { return parseKeySet(body) })
	}
	for _, c := range opts.Clients {
		if err := r.list(c); err != nil {
			return nil, fmt.Errorf("the client %q: %w", c.ID, err)
		}
	}
	return r, nil
}

func (r *Registry) list(c Listed) error {
	if _, taken := r.listed[c.ID]; taken || c.ID == "" {
		return errors.New("it needs an id of its own")
	}
	client := Client{ID: c.ID, Name: displayName(c.Name, c.ID), RedirectURIs: slices.Clone(c.RedirectURIs), Origin: Catalog, public: c.Secret == ""}
	if !client.public {
		client.secretDigest = digest(c.Secret)
	}
	r.listed[c.ID] = client
	if !client.public && len(c.RedirectURIs) == 0 { // It uses no browser.
		return nil
	}
	return checkRedirects(c.RedirectURIs)
}

// Find returns the client that has an id. The catalog's come first, so it can pin a document's URL.
func (r *Registry) Find(ctx context.Context, id string) (Client, error) {
	if client, listed := r.listed[id]; listed {
		return client, nil
	}
	switch {
	case r.documents != nil && strings.Contains(id, "://"):
		return r.findDocument(ctx, id)
	case !r.store.limits.Disabled && registeredID.MatchString(id):
		return r.findRegistered(ctx, id)
	default:
		return Client{}, ErrUnknown
	}
}

// Used notes that a person completed a sign-in to the client.
func (r *Registry) Used(ctx context.Context, client Client) {
	if client.Origin != Registered {
		return
	}
	if err := r.store.markUsed(ctx, client.ID); err != nil {
		r.log.WarnContext(ctx, "a client's registration was not prolonged", "client", client.ID, "error", err)
	}
}

func (r *Registry) unavailable(ctx context.Context, cause error) error {
	r.log.ErrorContext(ctx, "a client cannot be checked", "error", cause)
	return ErrUnavailable
}

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}
