package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	trackerURL = "https://tracker.test/authorize"
	pageURL    = issuerURL + accountsPath
)

// tracker is an account's provider, whose refresh tokens work once.
type tracker struct {
	site *site

	mu        sync.Mutex
	sessions  map[string]bool
	life      time.Duration
	failure   error
	refreshes int
	during    func()
}

func (*tracker) Begin(_ context.Context, state, callback string) (string, []byte, error) {
	return trackerURL + "?" + url.Values{"back": {callback + "?state=" + state}}.Encode(), nil, nil
}

func (p *tracker) Finish(context.Context, url.Values, []byte) (AccessToken, []byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.issue()
}

func (p *tracker) Refresh(_ context.Context, session []byte) (AccessToken, []byte, error) {
	if p.during != nil {
		p.during()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refreshes++; p.failure != nil || !p.sessions[string(session)] {
		return AccessToken{}, nil, cmp.Or(p.failure, ErrRefused)
	}
	delete(p.sessions, string(session))
	return p.issue()
}

func (p *tracker) issue() (AccessToken, []byte, error) {
	token := AccessToken{Token: "token-" + rand.Text(), Issued: p.site.replicas[0].now()}
	if p.life == 0 {
		return token, nil, nil
	}
	session := rand.Text()
	token.Expires, p.sessions[session] = token.Issued.Add(p.life), true
	return token, []byte(session), nil
}

func withAccounts(t testing.TB, changes ...func(*Account)) (*site, *tracker) {
	p := &tracker{sessions: map[string]bool{}, life: time.Hour}
	p.site = newSite(t, func(o *Options) {
		for i, r := range o.Resources {
			account := Account{Name: "tracker", Provider: p}
			for _, change := range changes {
				change(&account)
			}
			o.Resources[i].Accounts, o.Resources[i].AccountsSecret = []Account{account}, func() (string, error) { return r.side() + " " + secret, nil }
		}
	})
	return p.site, p
}

type lent struct {
	oidc.AccountToken
	status int
}

func (s *site) borrow(side, subject, refused string) (got lent) {
	r := post(issuerURL+oidc.AccountTokenPath, url.Values{"account": {"tracker"}, "subject": {subject}, "refused": {oidc.TokenDigest(refused)}})
	r.Header.Set("Authorization", "Bearer "+side+" "+secret)
	w := s.send(r)
	got.status = w.Code
	_ = json.Unmarshal(w.Body.Bytes(), &got.AccountToken)
	return got
}

func (s *site) wantLink(side, subject string) string {
	s.t.Helper()
	got := s.borrow(side, subject, "")
	if got.Token != "" || got.ConnectURL == "" {
		s.t.Fatalf("got %+v, want a link", got)
	}
	return got.ConnectURL
}

func (s *site) wantToken(side, refused string) string {
	s.t.Helper()
	got := s.borrow(side, "clerk", refused)
	if got.Token == "" || got.ExpiresIn <= 0 {
		s.t.Fatalf("got %+v, want a token; the log:\n%s", got, &s.logs)
	}
	return got.Token
}

// setOut returns where the tracker would send the browser back to.
func (s *site) setOut(side string) string {
	return s.follow(s.follow(get(s.wantLink(side, "clerk"))).form("connect=" + side + ".tracker")).answer.Get("back")
}

func (s *site) connect(side string) string {
	s.t.Helper()
	wantText(s.t, s.follow(get(s.setOut(side))).Body.String(), "tracker is connected")
	return s.wantToken(side, "")
}

func (s *site) newBrowser(subject string) {
	s.cookies, s.provider.person.Subject = must(cookiejar.New(nil)), subject
}

func TestEachServerGetsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t)
	write := s.connect("write")
	s.wantLink("read", "clerk")
	s.wantLink("write", "another")
	if read := s.connect("read"); read == write || s.wantToken("write", "") != write {
		t.Error("the servers share a token")
	}
	for _, presented := range []string{"", "Bearer ", "Bearer " + secret, "Bearer " + s.signIn().Access} {
		r := post(issuerURL+oidc.AccountTokenPath, url.Values{"account": {"tracker"}, "subject": {"clerk"}})
		r.Header.Set("Authorization", presented)
		if w := s.send(r); w.Code != http.StatusUnauthorized {
			t.Errorf("%.20q got %d %s", presented, w.Code, w.Body)
		}
	}
	if seen := s.logs.String() + s.follow(get(pageURL)).Body.String(); strings.Contains(seen, "token-") {
		t.Errorf("a token is shown in:\n%s", seen)
	}
}

func TestALinkConnectsNothingForSomeoneElse(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t)
	link, back := s.wantLink("read", "clerk"), s.setOut("read")
	if got := s.follow(get(strings.Replace(back, "/tracker/", "/other/", 1))); got.Code != http.StatusBadRequest {
		t.Errorf("another account's callback answered %d", got.Code)
	}
	s.newBrowser("another")
	own := s.follow(get(pageURL))
	own.at = link
	for _, r := range []*http.Request{get(link), own.form("connect=read.tracker"), get(back)} {
		if got := s.follow(r); got.Code/100 != 4 {
			t.Errorf("%s %s: got %d", r.Method, r.URL, got.Code)
		}
	}
	s.wantLink("read", "clerk")
	s.wantLink("read", "another")
}

func TestManyRequestsCauseOneRefresh(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	old := s.connect("read")
	s.pass(time.Hour)
	var all sync.WaitGroup
	got := make([]lent, 50)
	for i := range got {
		all.Go(func() { got[i] = s.borrow("read", "clerk", "") })
	}
	all.Wait()
	for _, one := range got {
		if one.Token == old || one.Token == "" || one.Token != got[0].Token || p.refreshes != 1 {
			t.Fatalf("got %+v after %d refreshes", one, p.refreshes)
		}
	}
}

func TestAnAccountOutlastsAnOutageAndNotARefusal(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	first := s.connect("read")
	p.failure = errors.New("down")
	if s.pass(50 * time.Minute); s.wantToken("read", "") != first {
		t.Error("a token that still serves was not lent")
	}
	if s.pass(10 * time.Minute); s.borrow("read", "clerk", "").status != http.StatusServiceUnavailable {
		t.Error("an outage was not told as one")
	}
	p.failure = nil
	second := s.wantToken("read", "")
	third := s.wantToken("read", second)
	if third == second || s.wantToken("read", second) != third {
		t.Error("a refused token was not replaced once")
	}
	clear(p.sessions)
	if got := s.borrow("read", "clerk", third); got.ConnectURL == "" {
		t.Errorf("got %+v for a revoked account", got)
	}
	s.connect("read")
}

func TestATokenThatNeverEndsLastsWhileItIsUsed(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	p.life = 0
	token := s.connect("read")
	for range 4 {
		s.pass(20 * 24 * time.Hour)
		s.wantToken("read", "")
	}
	if got := s.borrow("read", "clerk", token); got.ConnectURL == "" {
		t.Errorf("got %+v for a token that the backend refuses", got)
	}
	s.pass(31 * 24 * time.Hour)
	s.wantLink("read", "clerk")
}

func TestAConnectionIsVoidUnderOtherTerms(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t)
	s.connect("read")
	s.replicas[0].resources[0].Accounts[0].Terms = "fewer scopes"
	s.connect("read")
}

func TestAPersonRemovesWhatIsTheirOwn(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	s.connect("read")
	s.connect("write")
	kept, ended := s.signIn(), s.signIn()
	page := s.follow(get(pageURL))
	wantText(t, page.Body.String(), "The app</span></strong>, for making changes", "Disconnect")
	newest := regexp.MustCompile(`name="end" value="(\w+)"`).FindStringSubmatch(page.Body.String())[1]
	if got := s.follow(page.form("csrf=wrong&end=" + newest)); got.Code != http.StatusForbidden {
		t.Errorf("a forged form got %d", got.Code)
	}
	own := s.cookies
	s.newBrowser("another")
	s.follow(s.follow(get(pageURL)).form("end=" + newest))
	s.cookies, s.provider.person.Subject = own, "clerk"
	ended = s.want(s.refresh(ended.Refresh, ""), "pay refund")

	s.follow(page.form("end=" + newest))
	s.want(s.refresh(ended.Refresh, ""), "invalid_grant")
	s.want(s.refresh(kept.Refresh, ""), "pay refund")

	// A refresh that is under way does not bring it back.
	p.during = func() { s.follow(page.form("disconnect=write.tracker")) }
	if got := s.borrow("write", "clerk", s.wantToken("write", "")); got.Token != "" {
		t.Errorf("got %+v", got)
	}
	s.wantLink("write", "clerk")
	s.wantToken("read", "")
}

func TestSigningOutEndsAllOfOnePerson(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t)
	s.provider.person.Subject = "another"
	other := s.signIn()
	s.provider.person.Subject = "clerk"
	s.connect("read")
	own, code, back := s.signIn(), s.code(""), s.setOut("write")
	if got := must(SignOut(t.Context(), s.replicas[0].opts.Redis, "clerk")); got != (SignedOut{SignIns: 2, Accounts: 1}) {
		t.Errorf("got %+v", got)
	}
	s.want(s.refresh(own.Refresh, ""), "invalid_grant")
	s.want(s.redeem(code, ""), "invalid_grant")
	s.follow(get(back))
	s.wantLink("read", "clerk")
	s.wantLink("write", "clerk")
	if w := s.send(get(pageURL)); w.Code != http.StatusSeeOther {
		t.Errorf("the page answered %d without a new sign-in", w.Code)
	}
	s.want(s.refresh(s.signIn().Refresh, ""), "pay refund")
	s.connect("read")
	s.provider.person.Subject = "another"
	s.want(s.refresh(other.Refresh, ""), "pay refund")
}

func TestSigningInConnectsTheProvidersAccount(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t, func(a *Account) {
		a.OfSession = func(session []byte) AccessToken { return AccessToken{Token: string(session)} }
	})
	s.wantLink("write", "clerk")
	signedIn := s.signIn()
	first := s.wantToken("write", "")
	s.wantLink("read", "clerk")
	if second := s.wantToken("write", first); second == first {
		t.Error("a refused token was lent again")
	}
	signedIn = s.want(s.refresh(signedIn.Refresh, ""), "pay refund")
	clear(s.provider.sessions)
	if got := s.borrow("write", "clerk", s.wantToken("write", "")); got.ConnectURL == "" {
		t.Errorf("got %+v for a revoked sign-in", got)
	}
	s.want(s.refresh(signedIn.Refresh, ""), "invalid_grant")
}

func TestATokenThatOutlivesRefreshTTLLastsWhileItIsUsed(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	p.life = 365 * 24 * time.Hour
	s.connect("read")
	for range 4 {
		s.pass(20 * 24 * time.Hour)
		s.wantToken("read", "")
	}
	s.pass(31 * 24 * time.Hour)
	s.wantLink("read", "clerk")
}

func TestARevokedSignInLendsNoTokenThoughItHasTimeLeft(t *testing.T) {
	t.Parallel()
	began := time.Now()
	s, _ := withAccounts(t, func(a *Account) {
		a.OfSession = func(session []byte) AccessToken {
			return AccessToken{Token: string(session), Issued: began, Expires: began.Add(time.Hour)}
		}
	})
	s.signIn()
	s.wantToken("write", "")
	clear(s.provider.sessions)
	s.pass(50 * time.Minute)
	s.wantLink("write", "clerk")
}

func TestASignInThatSigningOutMissedLendsNoToken(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t, func(a *Account) {
		a.OfSession = func(session []byte) AccessToken { return AccessToken{Token: string(session)} }
	})
	s.signIn()
	s.wantToken("write", "")
	// This is all that SignOut does to a sign-in that is stored just after it has looked.
	must(s.replicas[0].opts.Redis.Set(t.Context(), epochKey("clerk"), "later", 0).Result())
	s.wantLink("write", "clerk")
}

// watchedRedis tells of each key before it is read.
type watchedRedis struct {
	redis.UniversalClient
	reading func(key string)
}

func (r watchedRedis) Get(ctx context.Context, key string) *redis.StringCmd {
	r.reading(key)
	return r.UniversalClient.Get(ctx, key)
}

func TestSigningOutEndsAConnectionThatIsBeingStored(t *testing.T) {
	t.Parallel()
	s, _ := withAccounts(t)
	back, signedOut := s.setOut("write"), false
	for _, replica := range s.replicas {
		replica.store.redis = watchedRedis{replica.opts.Redis, func(key string) {
			if key == connectionEntry("clerk", "write.tracker").key() && !signedOut {
				_, signedOut = must(SignOut(t.Context(), replica.opts.Redis, "clerk")), true
			}
		}}
	}
	if s.send(get(back)); !signedOut {
		t.Fatal("the sign-out did not happen")
	}
	s.wantLink("write", "clerk")
}

func TestAnAccountThatMayWorkAgainCanBeDisconnected(t *testing.T) {
	t.Parallel()
	s, p := withAccounts(t)
	token := s.connect("write")
	p.failure = ErrRefused
	s.borrow("write", "clerk", token)
	page := s.follow(get(pageURL))
	wantText(t, page.Body.String(), "No longer works", `name="disconnect" value="write.tracker"`)
	s.follow(page.form("disconnect=write.tracker"))
	p.failure = nil
	s.wantLink("write", "clerk")
}

func FuzzNoFormOrCookieFailsAPage(f *testing.F) {
	f.Add("connect=read.tracker&for=%ff&flow=%00&state=", "disconnect=%00&end=x&scope=%ff&decision=allow", "__Host-postern_login_=AAAA; __Host-postern_accounts_visitor=x")
	s, _ := withAccounts(f)
	s.signIn()
	token := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(s.follow(get(pageURL)).Body.String())[1]
	f.Fuzz(func(t *testing.T, query, form, cookies string) {
		s.logs.Reset()
		for _, path := range []string{accountsPath, accountsPath + "/tracker/callback", "/callback", "/consent"} {
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				r := httptest.NewRequest(method, issuerURL+path, strings.NewReader("csrf="+token+"&"+form))
				r.URL.RawQuery, r.Header = query, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Cookie": {cookies}}
				if w := s.send(r); w.Code >= http.StatusInternalServerError || strings.HasPrefix(w.Header().Get("Location"), returnURL) {
					t.Errorf("%s %s: got %d to %q: %s", method, path, w.Code, w.Header().Get("Location"), &s.logs)
				}
			}
		}
	})
}
