package harness

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Session posts a person's forms to the pages, without their browser. It is safe in any goroutine.
type Session struct {
	Header    http.Header
	FormToken string
}

// The statuses with which a decision is answered.
const (
	DecisionTaken   = http.StatusSeeOther
	DecisionRefused = http.StatusConflict
)

// Decide posts a request's form to one replica. It returns the status, or 0 if nothing answers.
func (s Session) Decide(addr, link, decision string) int {
	form := url.Values{"csrf": {s.FormToken}, "decision": {decision}, "reason": {"I looked."}}
	request, err := http.NewRequest(http.MethodPost, link, strings.NewReader(form.Encode()))
	if err != nil {
		return 0
	}
	request.Header = s.Header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", "http://"+request.Host)
	request.URL.Host = addr
	return send(stayingPut, request).Status
}

// Get returns a page's HTML, or nothing.
func (s Session) Get(link string) string {
	request, err := http.NewRequest(http.MethodGet, link, nil)
	if err != nil {
		return ""
	}
	request.Header = s.Header.Clone()
	return string(send(stayingPut, request).Body)
}

var stayingPut = &http.Client{
	Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}
