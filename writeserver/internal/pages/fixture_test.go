package pages_test

import (
	"database/sql"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

const pagesURL = "https://pages.example.com/approvals"

// site is a real write server, whose pages a browser reaches in process.
type site struct {
	*rig.Rig
	t      testing.TB
	url    string
	issuer *issuer
	redis  *miniredis.Miniredis
	db     *sql.DB
	server *writeserver.Server
	agent  *rig.Client
	proof  string
	// api is locked to keep the API from answering.
	api *sync.RWMutex
}

// newSite takes pairs of a text in the catalog and its replacement.
func newSite(t testing.TB, address string, edits ...string) *site {
	t.Helper()
	var answering sync.RWMutex
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answering.RLock()
		defer answering.RUnlock()
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	t.Cleanup(api.Close)
	text, err := os.ReadFile("testdata/billing.yaml")
	must(t, err)
	catalog := strings.NewReplacer(append(edits, "PAGES_URL", address, "API_URL", api.URL)...).Replace(string(text))
	s := &site{Rig: rig.New(t, catalog), t: t, url: strings.TrimSuffix(address, "/"), issuer: newIssuer(t), redis: miniredis.RunT(t), api: &answering}
	s.IssuerURL = s.issuer.URL
	s.WriteFile(t, "pages_secret", clientSecret+"\n")
	s.db = s.SQLite(t, "billing.db", `CREATE TABLE checks (customer); CREATE TABLE refunds (payment);
		CREATE TABLE payments (id, customer, invoice, paid_on, cents);
		INSERT INTO payments VALUES (7731, 'Alder Bay Logistics', 'INV-20418', '2026-11-02', 184000), (2, '<i>Acme</i>', NULL, '', 9007199254740993);`)
	s.restart()
	s.proof = s.agent.Call(t.Context(), "billing_verify_customer", `{}`).Want(t, "status", "succeeded").Get("result.proof")
	return s
}

func (s *site) options() writeserver.Options {
	return writeserver.Options{Catalog: s.Catalog, Overrides: s.WriteSections("redis://"+s.redis.Addr(), "sqlite:audit.db"), Logger: s.Logger}
}

// restart puts in place a replica that shares no memory with the last.
func (s *site) restart() {
	s.t.Helper()
	server, err := writeserver.New(s.t.Context(), s.options())
	must(s.t, err)
	s.t.Cleanup(func() { _ = server.Close() })
	s.server, s.agent = server, s.Client(s.t, server.Handler(), login.Grant{Subject: "unused", Audience: rig.WriteURL})
	s.agent.Token = s.issuer.sign(claims{
		"sub": "support", "email": "support@example.com", "aud": rig.WriteURL, "client_id": "support-agent", "scope": "write",
	}, nil)
}

func (s *site) refund(members string) rig.Answer {
	return s.agent.Call(s.t.Context(), "billing_refund_payment", fmt.Sprintf(`{"proof":%q,%s}`, s.proof, members))
}

// ask returns the route of a new request.
func (s *site) ask(members string) string {
	s.t.Helper()
	return "/requests/" + s.refund(members).Want(s.t, "error.code", "approval_required").Get("error.details.approval_id")
}

// payout makes a write that the API answers with the status.
func (s *site) payout(status int, id string) rig.Answer {
	return s.agent.Call(s.t.Context(), "bank_send_payout", fmt.Sprintf(`{"status":%d,"payout":%q}`, status, id))
}

func (s *site) wantRefunds(want int) {
	s.t.Helper()
	var got int
	must(s.t, s.db.QueryRowContext(s.t.Context(), "SELECT count(*) FROM refunds").Scan(&got))
	if got != want {
		s.t.Fatalf("the database has %d refunds, want %d", got, want)
	}
}

// RoundTrip reaches the issuer over loopback, and gives all else to the pages.
func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	if "http://"+r.URL.Host == s.issuer.URL {
		return http.DefaultTransport.RoundTrip(r)
	}
	received := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	received.Header = r.Header
	if host := r.Header.Get("Host"); host != "" {
		received.Host = host
	}
	w := httptest.NewRecorder()
	s.server.Pages().ServeHTTP(w, received)
	reply := w.Result()
	reply.Request = r
	return reply, nil
}

type browser struct {
	*site
	client *http.Client
}

// browser has no session yet, and will sign in with the account.
func (s *site) browser(a account) *browser {
	s.issuer.change(func() { s.issuer.next = a })
	jar, _ := cookiejar.New(nil)
	return &browser{s, &http.Client{Transport: s, Jar: jar}}
}

func (s *site) signIn(a account) *browser {
	s.t.Helper()
	b := s.browser(a)
	b.get("/").want(http.StatusOK, "Sign out")
	return b
}

// stepwise shares the browser's cookies, and follows no redirect.
func (b *browser) stepwise() *browser {
	client := *b.client
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &browser{b.site, &client}
}

// send takes a route or a whole URL, and pairs of a header's name and value.
func (b *browser) send(method, address, body string, headers ...string) page {
	b.t.Helper()
	if !strings.HasPrefix(address, "http") {
		address = b.url + address
	}
	r, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(body))
	must(b.t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	reply, err := b.client.Do(r)
	must(b.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(b.t, err)
	return page{reply, b.t, string(text)}
}

func (b *browser) get(address string, headers ...string) page {
	b.t.Helper()
	return b.send(http.MethodGet, address, "", headers...)
}

func (b *browser) formToken() string { return b.get("/").find(`name="csrf" value="(\w+)"`) }

// submit sends a form as the pages made it.
func (b *browser) submit(route string, form url.Values) page {
	b.t.Helper()
	return b.send(http.MethodPost, route, form.Encode()+"&csrf="+b.formToken(), "Sec-Fetch-Site", "same-origin")
}

type page struct {
	*http.Response
	t    testing.TB
	html string
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a person reads.
func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(p.html, " "))), " ")
}

func (p page) want(status int, texts ...string) page {
	p.t.Helper()
	if p.StatusCode != status {
		p.t.Fatalf("got %d, want %d: %s", p.StatusCode, status, p.text())
	}
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.t.Fatalf("the page lacks %q: %s", text, p.text())
		}
	}
	return p
}

func (p page) without(markup ...string) page {
	p.t.Helper()
	for _, text := range markup {
		if strings.Contains(p.html, text) {
			p.t.Fatalf("the page has %q: %s", text, p.html)
		}
	}
	return p
}

func (p page) find(pattern string) string {
	p.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(p.html)
	if found == nil {
		p.t.Fatalf("the page lacks %s: %s", pattern, p.html)
	}
	return html.UnescapeString(found[1])
}

func (p page) location() string { return p.Header.Get("Location") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
