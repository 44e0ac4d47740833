package gates

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// session posts a person's forms without their browser. It is safe in any goroutine.
type session struct {
	header    http.Header
	formToken string
}

// session takes the cookies and the form token of the page that is open.
func (p *person) session() session {
	p.t.Helper()
	jar := browser.Run(p.Tab, func(ctx context.Context) (network.GetCookiesResult, error) {
		return chromedp.Call(ctx, network.GetCookies, network.GetCookiesParams{})
	})
	var cookies []string
	for _, cookie := range jar.Cookies {
		cookies = append(cookies, cookie.Name+"="+cookie.Value)
	}
	return session{
		header:    http.Header{"Cookie": {strings.Join(cookies, "; ")}},
		formToken: browser.Evaluate[string](p.Tab, `document.querySelector("[name=csrf]").value`),
	}
}

// The statuses with which a decision is answered.
const (
	taken   = http.StatusSeeOther
	refused = http.StatusConflict
)

// decide posts a request's form to one replica. It returns the status, or 0 if nothing answers.
func (s session) decide(addr, link, decision string) int {
	form := url.Values{"csrf": {s.formToken}, "decision": {decision}, "reason": {"I looked."}}
	ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, link, strings.NewReader(form.Encode()))
	if err != nil {
		return 0
	}
	request.Header = s.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", "http://"+request.Host)
	request.URL.Host = addr
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// get returns a page's HTML, or nothing.
func (s session) get(link string) string {
	request, err := http.NewRequest(http.MethodGet, link, nil)
	if err != nil {
		return ""
	}
	request.Header = s.header.Clone()
	response, err := (&http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: testbed.Patience}).RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}
