package config

import (
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

const (
	// pagesClientID is the pages' id at postern-login, unless the catalog gives another.
	pagesClientID = "postern-approvals"
	// PagesCallback is the route of the pages at which a sign-in ends.
	PagesCallback = "/callback"
)

// Approvals is the `write.approvals` section: the pages for approvers and operators.
type Approvals struct {
	URL    setting.Setting
	Listen Listener
	// Client is the pages' own: at postern-login if there is one, or else at the first issuer.
	Client OIDCClient
	// Operators says, of `approver`, who may read the trail and settle unknowns. Nil admits nobody.
	Operators *expr.Expr
}

// ResolveBase resolves URL to what a route is added to: it has no slash at its end.
func (a *Approvals) ResolveBase() (*url.URL, error) {
	base, err := a.URL.ResolveSecureURL()
	if err == nil {
		base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	}
	return base, err
}

func loadApprovals(n *yamldoc.Node, login *Login) *Approvals {
	if n == nil {
		return nil
	}
	n = Only(n, "url listen tls client operators")
	return &Approvals{
		URL:       CheckedSetting(n.Need("url", "give the URL that approvers will open"), setting.Setting.ResolveSecureURL),
		Listen:    loadListener(n, ":8082"),
		Client:    loadPagesClient(n, login),
		Operators: Compiled(n.Get("operators"), expr.NewScope(expr.Fields{"approver": expr.Caller}).Condition),
	}
}

func loadPagesClient(section *yamldoc.Node, login *Login) OIDCClient {
	n := section.Get("client")
	switch {
	case login == nil:
		return loadOIDCClient(section.Need("client", "give the `id` and `secret` of the pages' OIDC client"))
	case n == nil:
		return OIDCClient{ID: setting.Literal(pagesClientID, setting.Origin{Place: section.Place()})}
	case n.Get("scopes") != nil:
		n.Get("scopes").Errorf("the pages sign in through postern-login, which does the asking; move these to `login.provider.client.scopes`")
	}
	return loadOIDCClient(n)
}
