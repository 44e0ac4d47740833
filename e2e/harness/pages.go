package harness

import (
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// PagesSettings returns the URL of the pages of one replica at a time, and the
// settings that serve them there. Whoever signs in as "operators-1" is an operator.
func (p *Provider) PagesSettings(t testing.TB) (url string, settings map[string]any) {
	t.Helper()
	addr := testbed.FreeAddr(t)
	url = "http://" + addr + "/approvals"
	id, secret := p.Register(t, url+"/callback")
	return url, object{
		"write.approvals.url": url, "write.approvals.listen": addr,
		"write.approvals.client": object{"id": id, "secret": secret}, "write.approvals.operators": `"operators" in approver.groups`,
	}
}
