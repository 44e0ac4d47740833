package writeserver

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/pages"
)

// newQueue returns nil for a catalog without pages, which may then ask for no approval.
func (s *Server) newQueue(c *catalog.Catalog, tools map[string]*catalog.Tool) (*approval.Queue, error) {
	section := c.Write.Approvals
	if section == nil {
		for _, t := range c.WriteTools() {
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
		Chain:      announcing{s.stores.chain, s.stores.notices},
		Secrets:    s.secrets,
		Tools:      tools,
		MaxWaiting: section.MaxWaiting,
		LeavesOut:  c.LeavesOut,
		Start:      s.runner.Start,
		Link:       func(id string) string { return url.JoinPath("requests", id).String() },
		Now:        time.Now,
	}, nil
}

// takeOverWithin is about how long an approved write waits for another replica, if its own dies first.
const takeOverWithin = 2 * time.Second

// newRunner runs each approved write on the catalog that is current then.
func (s *Server) newRunner() *approval.Runner {
	return approval.NewRunner(func(use func(*approval.Queue, approval.Execute)) {
		s.live.Use(func(g *generation) {
			if g.approvals != nil {
				use(g.approvals, g.executor.execute)
			}
		})
	}, takeOverWithin/2, s.log)
}

func (s *Server) openPages(c *catalog.Catalog, queue *approval.Queue, earlier *pages.Pages) (*pages.Pages, error) {
	section := c.Write.Approvals
	if section == nil {
		return nil, nil
	}
	keys, err := publicKeys(c.Write.Audit)
	if err != nil {
		return nil, err
	}
	issuer := pagesIssuer(c)
	return pages.New(pages.Options{
		Section:      section,
		Issuer:       issuer.URL,
		Claims:       issuer.Claims,
		IssuerClient: s.options.IssuerClient,
		Secrets:      s.secrets,
		Queue:        queue,
		Journal:      s.journal,
		Chain:        s.stores.chain,
		ChainKeys:    keys,
		NoticeMarks:  func(ctx context.Context) []string { return noticeMarks(ctx, s.stores.chain, s.stores.notices.Mark()) },
		Logger:       s.log,
		Replaces:     earlier,
	})
}

// closePages is for the last generation alone, since it ends what all of them share.
func (g *generation) closePages() {
	if g.pages != nil {
		g.pages.Close()
	}
}

// pagesIssuer prefers postern-login, where an approver has the subject that they would have as a requester.
func pagesIssuer(c *catalog.Catalog) config.Issuer {
	for _, issuer := range c.Auth.Issuers {
		if issuer.Consented {
			return issuer
		}
	}
	return c.Auth.Issuers[0]
}

// publicKeys returns every key that may have signed a part of the chain.
func publicKeys(section config.Audit) ([]ed25519.PublicKey, error) {
	signing, err := loadKey(section.SigningKey, chain.ParsePrivateKey)
	if err != nil {
		return nil, err
	}
	keys := []ed25519.PublicKey{signing.Public().(ed25519.PublicKey)}
	var faults []error
	for _, previous := range section.PreviousKeys {
		key, err := loadKey(previous, chain.ParsePublicKey)
		keys, faults = append(keys, key), append(faults, err)
	}
	return keys, errors.Join(faults...)
}
