package conformance

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// approver is a person who is signed in to the pages, with no browser.
type approver struct{ client *http.Client }

var (
	formAction = regexp.MustCompile(`<form [^>]*action="([^"]+)"`)
	prompt     = regexp.MustCompile(`name="prompt" value="(\w+)"`)
	formToken  = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
)

// signIn submits the provider's forms, for login and for consent, until it is back at the pages.
func signIn(t *testing.T, pages, user string) approver {
	jar, err := cookiejar.New(nil)
	harness.Must(t, err)
	a := approver{&http.Client{Jar: jar, Timeout: testbed.Patience}}
	page, err := read(a.client.Get(pages + "/"))
	for range 2 {
		if asked := find(prompt, page); err == nil && asked != "" {
			page, err = read(a.client.PostForm(find(formAction, page), url.Values{"prompt": {asked}, "login": {user}, "password": {"any"}}))
		}
	}
	harness.Must(t, err)
	return a
}

func (a approver) approve(link string) error {
	page, err := read(a.client.Get(link))
	if err == nil {
		_, err = read(a.client.PostForm(link, url.Values{"csrf": {find(formToken, page)}, "decision": {"approve"}}))
	}
	return err
}

func find(pattern *regexp.Regexp, page string) string {
	if found := pattern.FindStringSubmatch(page); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

func read(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %d: %s", response.Request.URL, response.StatusCode, page)
	}
	return string(page), err
}
