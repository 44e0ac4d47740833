package demo

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
)

// approve does what a person does in a browser, and has no other way in.
func approve(ctx context.Context, link string) error {
	cookies, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	b := browser{client: &http.Client{Jar: cookies}}
	defer b.client.CloseIdleConnections()
	if err := b.load(ctx, http.MethodGet, link, nil); err != nil {
		return err
	}
	if err := b.press(ctx, "Sign in"); err != nil {
		return err
	}
	return b.press(ctx, "Approve")
}

// browser knows just enough HTML for Postern's own forms.
type browser struct {
	client *http.Client
	at     *url.URL
	page   string
}

var (
	formPattern   = regexp.MustCompile(`(?s)(<form\b[^>]*>).*?</form>`)
	inputPattern  = regexp.MustCompile(`<input\b[^>]*>`)
	buttonPattern = regexp.MustCompile(`(<button\b[^>]*>)([^<]*)`)
)

// press submits the form that has a button with this label, as it is filled in.
func (b *browser) press(ctx context.Context, label string) error {
	for _, form := range formPattern.FindAllStringSubmatch(b.page, -1) {
		for _, button := range buttonPattern.FindAllStringSubmatch(form[0], -1) {
			if button[2] != label {
				continue
			}
			action, err := b.at.Parse(attribute(form[1], "action"))
			if err != nil {
				return err
			}
			return b.load(ctx, http.MethodPost, action.String(), fields(append(inputPattern.FindAllString(form[0], -1), button[1])))
		}
	}
	return fmt.Errorf("%s has no button %q", b.at.Path, label)
}

func (b *browser) load(ctx context.Context, method, address string, form url.Values) error {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", b.at.Scheme+"://"+b.at.Host)
	}
	reply, err := b.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", reply.Request.URL.Path, reply.Status)
	}
	page, err := io.ReadAll(reply.Body)
	b.at, b.page = reply.Request.URL, string(page)
	return err
}

func fields(tags []string) url.Values {
	values := url.Values{}
	for _, tag := range tags {
		if name := attribute(tag, "name"); name != "" {
			values.Add(name, attribute(tag, "value"))
		}
	}
	return values
}

func attribute(tag, name string) string {
	_, rest, _ := strings.Cut(tag, " "+name+`="`)
	text, _, _ := strings.Cut(rest, `"`)
	return html.UnescapeString(text)
}
