package harness

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Reply is an HTTP response, or the error that came in its place.
type Reply struct {
	Status int
	Header http.Header
	Body   JSON
	Err    error
}

// Get fetches a URL. The client may be nil.
func Get(client *http.Client, url string) Reply {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return Reply{Err: err}
	}
	return send(client, request)
}

// Post sends JSON to a URL.
func Post(url string, body JSON) Reply { return post(nil, url, "application/json", string(body)) }

// PostForm sends a form to a URL.
func PostForm(url string, form url.Values) Reply { return PostFormWith(nil, url, form) }

// PostFormWith is PostForm with a client, which may be nil.
func PostFormWith(client *http.Client, url string, form url.Values) Reply {
	return post(client, url, "application/x-www-form-urlencoded", form.Encode())
}

func post(client *http.Client, url, contentType, body string) Reply {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return Reply{Err: err}
	}
	request.Header.Set("Content-Type", contentType)
	return send(client, request)
}

func send(client *http.Client, request *http.Request) Reply {
	if client == nil {
		// A transport for each request, since net/http may resend on a reused connection.
		client = &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{}}
		defer client.CloseIdleConnections()
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: JSON(body), Err: err}
}

// WantStatus fails the test unless the reply has the status.
func (r Reply) WantStatus(t testing.TB, want int) Reply {
	t.Helper()
	if r.Err != nil || r.Status != want {
		t.Fatalf("got status %d and error %v, want status %d: %.2000s", r.Status, r.Err, want, r.Body)
	}
	return r
}

// Challenge returns a parameter of the WWW-Authenticate header.
func (r Reply) Challenge(name string) string {
	match := regexp.MustCompile(`\b` + name + `="([^"]*)"`).FindStringSubmatch(r.Header.Get("WWW-Authenticate"))
	if match == nil {
		return ""
	}
	return match[1]
}

// Code returns the code of the tool's error, if there is one.
func (r Reply) Code() string {
	return JSON(r.Body.Get("result.content.0.text").Text()).Get("error.code").Text()
}

// Result returns what the tool answered, and fails the test if that is an error.
func (r Reply) Result(t testing.TB) JSON {
	t.Helper()
	result := r.WantStatus(t, http.StatusOK).Body.Get("result")
	structured := result.Get("structuredContent")
	if structured == "" || result.Get("isError") == "true" {
		t.Fatalf("want a result, got %.2000s", r.Body)
	}
	if text := result.Get("content.0.text").Text(); text != string(structured) {
		t.Errorf("the text differs from the structured content:\n%.2000s\n%.2000s", text, structured)
	}
	return structured
}

// Error returns the tool's error, and fails the test unless it has the code.
func (r Reply) Error(t testing.TB, code string) JSON {
	t.Helper()
	result := r.WantStatus(t, http.StatusOK).Body.Get("result")
	if r.Code() != code || result.Get("isError") != "true" || result.Get("structuredContent") != "" {
		t.Fatalf("want the error %s with no structured content, got %.2000s", code, r.Body)
	}
	return JSON(result.Get("content.0.text").Text()).Get("error")
}
