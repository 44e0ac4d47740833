package login

import (
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
)

// Client is an application that the operator vouches for.
type Client struct {
	ID, Name string
	// RedirectURIs are matched exactly, but for a loopback port.
	RedirectURIs []string
	// Secret is empty for a public client.
	Secret string
	// SignInOnly is for the operator's own pages. The client learns who signed in
	// with no consent page, and gets access to no resource.
	SignInOnly bool
}

// Registration bounds dynamic registration, across all replicas.
type Registration struct {
	// MaxClients defaults to 10,000.
	MaxClients int
	// PerSecond and Burst limit each source address, and default to 1 and 20.
	PerSecond float64
	Burst     int
}

// MetadataDocuments says how the documents that describe clients are fetched.
type MetadataDocuments struct {
	// AllowPrivate holds the addresses that may be dialled though they are not public.
	AllowPrivate []netip.Prefix
	// RootCAs replaces the system's authorities.
	RootCAs *x509.CertPool
}

func (s *Server) newRegistry() (*clients.Registry, error) {
	opts := clients.Options{
		URL: s.opts.URL, Redis: s.opts.Redis, InUseFor: s.opts.RefreshTTL, Logger: s.log,
		Registration: clients.Registration{Disabled: true}, Documents: clients.Documents{Disabled: true},
	}
	if r := s.opts.Registration; r != nil {
		opts.Registration = clients.Registration{MaxClients: r.MaxClients, PerSecond: r.PerSecond, Burst: r.Burst}
	}
	if d := s.opts.MetadataDocuments; d != nil {
		opts.Documents = clients.Documents{AllowPrivate: d.AllowPrivate, RootCAs: d.RootCAs}
	}
	for _, c := range s.opts.Clients {
		opts.Clients = append(opts.Clients, clients.Listed{ID: c.ID, Name: c.Name, RedirectURIs: c.RedirectURIs, Secret: c.Secret})
	}
	return clients.New(opts)
}

func (s *Server) isListed(id string) bool {
	return slices.ContainsFunc(s.opts.Clients, func(c Client) bool { return c.ID == id })
}

func (s *Server) signInOnly(id string) bool {
	return slices.ContainsFunc(s.opts.Clients, func(c Client) bool { return c.ID == id && c.SignInOnly })
}

func (s *Server) onlyIdentifies(asked request) bool {
	return asked.Page != "" || s.signInOnly(asked.Client)
}

func clientRefusal(err error, status int) error {
	if errors.Is(err, clients.ErrUnavailable) {
		return unavailable(err.Error()+"; keep any token, and try again shortly", nil)
	}
	return refuse("invalid_client", err.Error()).with(status, nil)
}
