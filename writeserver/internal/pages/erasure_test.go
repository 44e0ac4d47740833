package pages_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/writeserver"
)

func TestThePagesShowWhatAnErasureLeft(t *testing.T) {
	s := newSite(t, pagesURL)
	route, b := s.ask(`"payment_id":7731`), s.signIn(staff("lead", "finance", "sre"))
	b.submit(route, decision("approve", "")).want(http.StatusOK)
	operation := b.await(route, "The write succeeded").find(`href="/approvals(/operations/[^"]+)"`)

	pem, err := os.ReadFile(filepath.Join(s.Dir, "audit.pem"))
	must(t, err)
	key, err := audit.ParsePrivateKey(pem)
	must(t, err)
	c, err := audit.Open(t.Context(), audit.Options{Store: "sqlite:" + filepath.Join(s.Dir, "audit.db"), SigningKey: key})
	must(t, err)
	defer c.Close()
	_, err = writeserver.Erase(t.Context(), s.options(), c, writeserver.Erasure{Caller: "support@example.com", Reason: "Ticket 9."})
	must(t, err)

	for route, text := range map[string]string{"/": "Nothing is waiting", "/audit": "Ticket 9.", route: "The write succeeded", operation: "erased on request"} {
		b.get(route).want(http.StatusOK, text).without("support@example.com", "Alder Bay", "cus_1042", "INV-20418")
	}
}
