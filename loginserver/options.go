package loginserver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// optionsOf fills in all but the provider and Redis. Of the other servers' secrets it resolves only those for accounts.
func optionsOf(c *catalog.Catalog, client *http.Client, log *slog.Logger) (login.Options, error) {
	section := c.Login
	o := login.Options{
		Admit: admit(section.Allow, log), Grants: c.Grants(log), Logger: log, Internal: section.Internal.URL.IsSet(),
		AccessTTL: section.AccessTTL, RefreshTTL: section.RefreshTTL, KeyRotation: section.KeyRotation, OneRefreshToken: section.Provider.OneRefreshToken,
	}
	if r := section.Registration; r != nil {
		o.Registration = &login.Registration{MaxClients: r.MaxClients, PerSecond: r.Rate.PerSecond, Burst: r.Rate.Burst}
	}
	if d := section.MetadataDocuments; d != nil {
		o.MetadataDocuments = &login.MetadataDocuments{AllowPrivate: d.AllowPrivate}
	}
	var urlErr, secretsErr, resourcesErr, clientsErr error
	if _, urlErr = section.URL.ResolveSecureURL(); urlErr == nil {
		// As it is written, since the other servers compare it character for character.
		o.URL, urlErr = section.URL.Resolve()
	}
	o.Secrets, secretsErr = secretsOf(section.Secrets)
	o.Resources, resourcesErr = resourcesOf(c, client)
	o.Clients, clientsErr = clientsOf(c)
	return o, errors.Join(urlErr, secretsErr, resourcesErr, clientsErr)
}

func secretsOf(settings []setting.Setting) ([]string, error) {
	// This names the place of one that is too short.
	if _, err := keyring.Load(settings...); err != nil {
		return nil, err
	}
	secrets, faults := make([]string, len(settings)), make([]error, len(settings))
	for i, s := range settings {
		secrets[i], faults[i] = s.Resolve()
	}
	return secrets, errors.Join(faults...)
}

// admit refuses a person for whom the rule cannot be evaluated.
func admit(allow *expr.Expr, log *slog.Logger) func(tool.Caller) bool {
	if allow == nil {
		return nil
	}
	return func(caller tool.Caller) bool {
		holds, err := allow.Holds(context.Background(), value.Object{{Name: "caller", Value: expr.CallerValue(caller)}})
		if err != nil {
			log.Warn("login.allow could not be evaluated", "subject", caller.Subject, "error", err)
		}
		return holds && err == nil
	}
}

func clientsOf(c *catalog.Catalog) ([]login.Client, error) {
	var clients []login.Client
	var faults []error
	for _, listed := range c.Login.Clients {
		secret, err := listed.Secret.Resolve()
		clients = append(clients, login.Client{ID: listed.ID, Name: listed.Name, RedirectURIs: listed.RedirectURIs, Secret: secret})
		faults = append(faults, err)
	}
	if c.Write != nil && c.Write.Approvals != nil {
		pages, err := pagesClient(c.Write.Approvals)
		clients, faults = append(clients, pages), append(faults, err)
	}
	return clients, errors.Join(faults...)
}

// pagesClient gets ID tokens alone, so it needs no consent and opens no server.
func pagesClient(section *config.Approvals) (login.Client, error) {
	base, urlErr := section.ResolveBase()
	id, idErr := section.Client.ID.Resolve()
	secret, secretErr := section.Client.Secret.Resolve()
	if err := errors.Join(urlErr, idErr, secretErr); err != nil {
		return login.Client{}, err
	}
	return login.Client{ID: id, Name: "The approval pages", RedirectURIs: []string{base.String() + config.PagesCallback}, Secret: secret, SignInOnly: true}, nil
}
