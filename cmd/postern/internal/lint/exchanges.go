package lint

import (
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// checkExchanges gives no error, since an issuer can be set to trust another's tokens.
func (r *Report) checkExchanges(s *catalog.Service) {
	const (
		why = "whoever signs in at postern-login holds its token, and an issuer exchanges only tokens that it made or was set to trust, so their calls would be `forbidden`"
		fix = "use an `account` credential (docs/reference/accounts.md), or waive this if the issuer trusts postern-login's tokens"
	)
	if r.Catalog.Login == nil {
		return
	}
	for _, credential := range s.Written.Keys.Get("credentials").Entries() {
		switch at := credential.Value.Entry("token_exchange").Key; {
		case at == nil:
		case len(r.Catalog.Auth.Issuers) > 1:
			r.note(s.Written, rule.ExchangedLogin, at, fix+" or only another issuer's callers use it", why)
		default:
			r.warn(s.Written, rule.ExchangedLogin, at, fix, why)
		}
	}
}
