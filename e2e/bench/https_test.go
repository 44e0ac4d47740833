//go:build bench

package bench

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func writeOverHTTPS(t *testing.T, w *world, r *report) {
	const tool = "ledger_record_payment"
	d := w.deploy(t, testdata(t, "postern.yaml"))
	postern, toolbox := &side{server: w.startWrite(t, "Postern", d)}, &side{server: w.startToolbox(t)}
	postern.workload, toolbox.workload = guardedPayments(tool, postern.name), barePayments(tool, toolbox.name)
	alternate(t, postern, toolbox)
	w.ledger.wantPaid(t, postern)
	w.ledger.wantPaid(t, toolbox)
	wantVerified(t, d, postern)
	r.addDetails("HTTPS write", postern, toolbox)
	r.addRatio("guarded, audited HTTPS writes a second, to Toolbox's bare ones", callsPerSecond, postern, toolbox, atLeast(0.4))
}

// ledger is an API that takes payments over TLS.
type ledger struct {
	url, authority string
	mu             sync.Mutex
	// paid has the invoices that were paid with each note.
	paid map[string][]int
}

func startLedger(t *testing.T, token string) *ledger {
	files := testbed.NewCertificate(t)
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	harness.Must(t, err)
	l := &ledger{authority: files.Cert, paid: map[string][]int{}}
	var lastID atomic.Int64
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var p struct {
			payment
			Note string
		}
		if r.Method != http.MethodPost || r.Header.Get("Authorization") != "Bearer "+token || json.NewDecoder(r.Body).Decode(&p) != nil {
			reply.WriteHeader(http.StatusBadRequest)
			return
		}
		l.mu.Lock()
		l.paid[p.Note] = append(l.paid[p.Note], p.InvoiceID)
		l.mu.Unlock()
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(reply, `{"id":%d,"invoice_id":%d}`, lastID.Add(1), p.InvoiceID)
	}))
	// As most public APIs do, it offers both versions of HTTP.
	api.EnableHTTP2 = true
	api.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	api.StartTLS()
	t.Cleanup(api.Close)
	l.url = api.URL
	return l
}

// wantPaid checks that each call left one payment, which carries its server's name.
func (l *ledger) wantPaid(t *testing.T, s *side) {
	l.mu.Lock()
	defer l.mu.Unlock()
	paid := slices.Sorted(slices.Values(l.paid[s.name]))
	delete(l.paid, s.name)
	if got, distinct, want := len(paid), len(slices.Compact(paid)), int(s.sent.Load()); got != want || distinct != want {
		t.Errorf("%s: got %d payments of %d invoices, want %d", s.name, got, distinct, want)
	}
}
