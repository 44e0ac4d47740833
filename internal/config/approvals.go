package config

import (
	"net/url"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

const (
	// pagesClientID is the pages' id at postern-login, unless the catalog gives another.
	pagesClientID = "postern-approvals"
	// PagesCallback is the route of the pages at which a sign-in ends.
	PagesCallback = "/callback"
	// SessionLifetime is short and never extended, since a session holds its groups.
	SessionLifetime = 30 * time.Minute
)

// Approvals is the `write.approvals` section: the pages for approvers and operators.
type Approvals struct {
	URL    setting.Setting
	Listen Listener
	Hosts  Hosts
	// Client is the pages' own: at postern-login if there is one, or else at the first issuer.
	Client OIDCClient
	// PublicSubjects vouches that the pages and every MCP client get one sub for one person.
	PublicSubjects bool
	// MaxWaiting bounds one caller's pending requests for one customer, so that a looping model cannot bury the approvers.
	MaxWaiting int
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
	n = Only(n, "url listen tls hosts client public_subjects max_waiting operators")
	return &Approvals{
		URL:       CheckedSetting(n.Need("url", "give the URL that approvers will open"), setting.Setting.ResolveSecureURL),
		Listen:    loadListener(n, ":8082"),
		Hosts:     loadHosts(n),
		Client:    loadPagesClient(n, login),
		Operators: Compiled(n.Get("operators"), expr.NewScope(expr.Fields{"approver": expr.Caller}).Condition),

		MaxWaiting:     n.Get("max_waiting").Int(20, 1, 1000),
		PublicSubjects: n.Get("public_subjects").Bool(false),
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
