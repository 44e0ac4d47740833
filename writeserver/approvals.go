package writeserver

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/writeserver/internal/approval"
	"github.com/postern-mcp/postern/writeserver/internal/pages"
)

// newQueue returns nil for a catalog without pages, which may then ask for no approval.
func (g *generation) newQueue() (*approval.Queue, error) {
	section := g.catalog.Write.Approvals
	if section == nil {
		for _, t := range g.catalog.WriteTools() {
			if t.Approval != nil {
				return nil, fmt.Errorf("%s: %s asks for approval, but there is nowhere to give it; add `write.approvals`", t.Place(), t.Name)
			}
		}
		return nil, nil
	}
	url, err := section.URL.ResolveSecureURL()
	if err != nil {
		return nil, err
	}
	return &approval.Queue{
		Chain:   g.stores.chain,
		Secrets: g.secrets,
		Tools:   g.tools,
		Link:    func(id string) string { return url.JoinPath("requests", id).String() },
		Notify:  g.tellApprovers,
	}, nil
}

func (g *generation) openPages(issuerClient *http.Client, earlier *pages.Pages) error {
	section := g.catalog.Write.Approvals
	if section == nil {
		return nil
	}
	keys, err := publicKeys(g.catalog.Write.Audit)
	if err != nil {
		return err
	}
	issuer := g.pagesIssuer()
	g.pages, err = pages.New(pages.Options{
		Section:      section,
		Issuer:       issuer.URL,
		Claims:       issuer.Claims,
		IssuerClient: issuerClient,
		Secrets:      g.secrets,
		Queue:        g.approvals,
		Keeper:       g.operations,
		Chain:        g.stores.chain,
		ChainKeys:    keys,
		Logger:       g.log,
		Replaces:     earlier,
	})
	return err
}

// closePages is for the last generation alone, since it ends what all of them share.
func (g *generation) closePages() {
	if g.pages != nil {
		g.pages.Close()
	}
}

// pagesIssuer prefers postern-login, where an approver has the subject that they would have as a requester.
func (g *generation) pagesIssuer() config.Issuer {
	for _, issuer := range g.catalog.Auth.Issuers {
		if issuer.Consented {
			return issuer
		}
	}
	return g.catalog.Auth.Issuers[0]
}

// publicKeys returns every key that may have signed a part of the chain.
func publicKeys(section config.Audit) ([]ed25519.PublicKey, error) {
	signing, err := loadSigningKey(section.SigningKey)
	if err != nil {
		return nil, err
	}
	keys := []ed25519.PublicKey{signing.Public().(ed25519.PublicKey)}
	var faults []error
	for _, previous := range section.PreviousKeys {
		key, err := loadPublicKey(previous)
		keys, faults = append(keys, key), append(faults, err)
	}
	return keys, errors.Join(faults...)
}

func loadPublicKey(s setting.Setting) (ed25519.PublicKey, error) {
	pem, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	key, err := audit.ParsePublicKey([]byte(pem))
	if err != nil {
		return nil, s.Errorf("%w", err)
	}
	return key, nil
}
