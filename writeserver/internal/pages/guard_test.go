package pages_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestNoTokenOpensAPage(t *testing.T) {
	s := newSite(t, pagesURL)
	request := s.ask(`"payment_id":7731`)
	id := staff("lead", "finance", "sre").id
	id["aud"] = "pages"
	for _, token := range []string{s.agent.Token, s.issuer.sign(id, nil), s.proof} {
		b := s.browser(account{}).stepwise()
		for _, route := range []string{"/", request, "/unknown", "/operations/x", "/audit"} {
			b.get(route, "Authorization", "Bearer "+token).want(http.StatusForbidden, "Tokens do not open")
			b.get(route, "Cookie", "__Secure-postern_session_0="+token).want(http.StatusSeeOther)
			b.get(route + "?access_token=" + token).want(http.StatusSeeOther)
		}
		b.send(http.MethodPost, request, "decision=approve", "Authorization", "Bearer "+token).want(http.StatusForbidden)
	}
	s.refund(`"payment_id":7731`).Want(t, "error.code", "approval_required")
}

func TestOnlyThePagesOwnFormDecides(t *testing.T) {
	s := newSite(t, pagesURL)
	request := s.ask(`"payment_id":7731`)
	b, other := s.signIn(staff("lead", "finance")), s.signIn(staff("lead", "finance"))
	good := "decision=approve&csrf=" + b.formToken()
	for name, c := range map[string]struct {
		body    string
		headers []string
		want    int
	}{
		"from another site":       {good, []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		"from a sibling host":     {good, []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		"from another origin":     {good, []string{"Origin", "https://other.example"}, http.StatusForbidden},
		"from a sandbox":          {good, []string{"Origin", "null"}, http.StatusForbidden},
		"to another host":         {good, []string{"Host", "other.example"}, http.StatusMisdirectedRequest},
		"as plain text":           {good, []string{"Content-Type", "text/plain"}, http.StatusForbidden},
		"without a token":         {"decision=approve", nil, http.StatusForbidden},
		"of another session":      {"decision=approve&csrf=" + other.formToken(), nil, http.StatusForbidden},
		"that is too large":       {good + "&reason=" + strings.Repeat("x", 40<<10), nil, http.StatusRequestEntityTooLarge},
		"with two decisions":      {good + "&decision=deny", nil, http.StatusBadRequest},
		"with no decision":        {"csrf=" + b.formToken(), nil, http.StatusBadRequest},
		"that is badly encoded":   {good + "&reason=%zz", nil, http.StatusBadRequest},
		"with too long a reason":  {good + "&reason=" + strings.Repeat("x", 1001), nil, http.StatusConflict},
		"denying without a cause": {"decision=deny&csrf=" + b.formToken(), nil, http.StatusConflict},
	} {
		if got := b.send(http.MethodPost, request, c.body, c.headers...).StatusCode; got != c.want {
			t.Errorf("a form %s got %d, want %d", name, got, c.want)
		}
	}
	s.browser(account{}).send(http.MethodPost, request, good).want(http.StatusForbidden, "session has ended")
	b.send(http.MethodPost, "/sign-out", "").want(http.StatusForbidden)
	b.get(request+"?"+good).want(http.StatusOK, "pending")
	b.send(http.MethodPost, request, good, "Host", "PAGES.example.com:443").want(http.StatusOK, "Approved by")
}

func TestAFilterSentAfterTheSessionEndedGetsALink(t *testing.T) {
	b := newSite(t, pagesURL).browser(staff("lead", "sre"))
	link := b.get("/audit?tool=x", "Sec-Fetch-Site", "same-origin").want(http.StatusForbidden).find(`class="button primary" href="([^"]+)"`)
	b.get(link).want(http.StatusOK, "No record matches")
}

func TestEveryAnswerForbidsScriptsFramesAndCaches(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.signIn(staff("lead", "finance", "sre"))
	for _, got := range []page{
		b.get("/"), b.get(s.ask(`"payment_id":7731`)), b.get("/audit"), b.get("/none"), b.get("/", "Host", "other.example"),
		b.get("/static/pages.css").want(http.StatusOK), s.browser(account{}).stepwise().get("/").want(http.StatusSeeOther),
	} {
		policy := got.Header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "script") ||
			got.Header.Get("X-Frame-Options") != "DENY" || got.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the headers %v", got.Request.URL, got.Header)
		}
		if got.StatusCode != http.StatusSeeOther {
			got.without("<script", " style=", "src=", `href="http`, "@import", "ZgotmplZ")
		}
	}
}

func TestAProxyMayRewriteTheHostToAListedOne(t *testing.T) {
	s := newSite(t, pagesURL, "    url: PAGES_URL\n", "    url: "+pagesURL+"\n    hosts: [postern-write.svc]\n")
	route, b := s.ask(`"payment_id":7731`), s.signIn(staff("lead", "finance"))
	form := decision("approve", "").Encode() + "&csrf=" + b.formToken()
	b.get(route, "Host", "other.svc").want(http.StatusMisdirectedRequest)
	b.send(http.MethodPost, route, form, "Host", "postern-write.svc:8082", "Origin", "https://other.example.com").want(http.StatusForbidden)
	b.send(http.MethodPost, route, form, "Host", "postern-write.svc:8082", "Origin", "https://pages.example.com").want(http.StatusOK, "Approved by")
	b.get("https://pages.example.com/", "Host", "10.0.0.1").want(http.StatusOK, "ok")
}

func FuzzNoQueryOrFormFailsAPage(f *testing.F) {
	for route := range uint8(6) {
		f.Add(route, "about=a=%00&before=9223372036854775807&past=1&from=0000-01-01&to=9999-12-31&page=-1&status=pending&caller=%ff@%C4%B0", "decision=deny&reason=%ff%00&outcome=undo&seen=x&kind=caller&name=a%ff")
		f.Add(route, "%zz;&code=%22&operation=%00", "resume=99999999999999999999&reason=%")
	}
	s := newSite(f, pagesURL)
	routes := []string{"/", "/audit", "/story", "/pauses", s.ask(`"payment_id":2`), "/operations/" + s.payout(http.StatusBadGateway, "p").Get("error.operation_id")}
	signedIn := s.signIn(staff("oncall", "sre", "finance"))
	token := signedIn.formToken()
	f.Fuzz(func(t *testing.T, route uint8, query, form string) {
		address := pagesURL + routes[int(route)%len(routes)] + "?" + query
		if _, err := url.Parse(address); err != nil || strings.Contains(query, " ") {
			return // No browser sends it.
		}
		here := *s
		here.t = t
		b := &browser{&here, signedIn.client}
		for _, got := range []page{b.get(address), b.send(http.MethodPost, address, "csrf="+token+"&"+form)} {
			if got.StatusCode >= http.StatusInternalServerError {
				t.Errorf("%s %s: got %d: %s", got.Request.Method, address, got.StatusCode, got.text())
			}
		}
	})
}
