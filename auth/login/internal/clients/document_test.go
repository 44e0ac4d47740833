package clients

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestWhichURLsMayBeAClientID(t *testing.T) {
	for id, want := range map[string]string{
		"https://example.com/client.json": "", "https://example.com:8443/a?b=c": "",
		"http://example.com/a": "https", "file:///a": "https", "https:///a": "https", "https://example.com": "path", "https://example.com/": "path",
		"https://example.com/a/../b": "path", "https://example.com/%2e/b": "path", "https://a:b@example.com/a": "user", "https://example.com/a#": "fragment",
	} {
		_, err := parseDocumentURL(id)
		wantError(t, id, err, want)
	}
}

func TestALoopbackHostIsNotDialledUnlessAllowed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	id := h.document("/client", redirects)
	r, _ := replicas(t, Options{Documents: Documents{RootCAs: h.allowed().RootCAs}})
	for _, name := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		address := strings.Replace(id, "127.0.0.1", name, 1)
		if _, _, err := r.documents.fetcher.get(t.Context(), address); !errors.Is(err, errPrivate) {
			t.Errorf("%s: got %v", address, err)
		}
		if _, err := r.Find(t.Context(), address); err == nil || err.Error() != errUnread.Error() {
			t.Errorf("%s: got %v", address, err)
		}
	}
	signing := register(t, r, `{`+redirects+`,"token_endpoint_auth_method":"private_key_jwt","jwks_uri":"`+h.URL+`/keys"}`).ID
	_, err := authenticate(r, assertion(newKey("a"), claimsOf(signing)))
	wantError(t, "keys on loopback", err, "its jwks_uri could not be read")

	off := h.allowed()
	off.Disabled = true
	if _, err := must(New(Options{Redis: r.store.redis, Documents: off})).Find(t.Context(), id); !errors.Is(err, ErrUnknown) {
		t.Errorf("with documents off: got %v", err)
	}
	if got := h.connections.Load(); got != 0 {
		t.Errorf("the host was dialled %d times", got)
	}
	if got := must(must(New(Options{Redis: r.store.redis, Documents: h.allowed()})).Find(t.Context(), id)); got.Origin != Document || got.Name != "127.0.0.1" {
		t.Errorf("once allowed, got %+v", got)
	}
}

func TestAFailedFetchTellsNothingOfTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	r, _ := replicas(t, Options{Documents: h.allowed()})
	elsewhere := h.serve("/elsewhere", `{"client_id":"`+h.URL+`/moved",`+redirects+`}`)
	wantUnread := func(id string) {
		t.Helper()
		if _, err := r.Find(t.Context(), id); err == nil || err.Error() != errUnread.Error() {
			t.Errorf("%s: got %v", id, err)
		}
	}
	for _, id := range []string{
		h.URL + "/missing", elsewhere, h.serve("/page", "<p>internal"), h.handle("/broken", status(500)),
		h.handle("/moved", http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP),
		h.document("/large", redirects+`,"a":"`+strings.Repeat("a", maxMetadataBytes)+`"`),
	} {
		wantUnread(id)
	}
	r.documents.fetcher.client.Timeout = 100 * time.Millisecond
	wantUnread(h.handle("/endless", func(w http.ResponseWriter, req *http.Request) {
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}))
	r.documents.fetcher = newFetcher(Documents{AllowPrivate: h.allowed().AllowPrivate})
	wantUnread(h.document("/untrusted", redirects))
}

var documentFields = map[string]string{
	redirects: "",
	redirects + `,"token_endpoint_auth_methods_supported":["none","private_key_jwt"]`: "",
	redirects + `,"token_endpoint_auth_method":"private_key_jwt"`:                     "needs either jwks or jwks_uri",
	redirects + `,"token_endpoint_auth_method":"client_secret_basic"`:                 "must be none or private_key_jwt",
	redirects + `,"client_secret":"a"`:                                                "must have no client_secret",
	`"redirect_uris":["javascript:alert(1)"]`:                                         "redirect_uris[0] must be https",
}

func TestADocumentsOwnFaultIsNamed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	r, _ := replicas(t, Options{Documents: h.allowed()})
	for fields, want := range documentFields {
		_, err := authenticate(r, url.Values{"client_id": {h.document(fmt.Sprintf("/%x", digest(fields)), fields)}})
		wantError(t, fields, err, want)
	}
}

func TestADocumentIsCachedAndOutlastsAShortOutage(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	r, _ := replicas(t, Options{Documents: h.allowed()})
	id := h.URL + "/client"
	want := func(name string, fetches int32) {
		t.Helper()
		got, err := authenticate(r, url.Values{"client_id": {id}})
		if got.Name != name || errors.Is(err, ErrUnavailable) != (name == "") || h.connections.Load() != fetches {
			t.Errorf("got %q, %v after %d fetches, want %q after %d", got.Name, err, h.connections.Load(), name, fetches)
		}
	}
	want("", 1)
	h.document("/client", redirects+`,"client_name":"old"`)
	var all sync.WaitGroup
	for range 10 {
		all.Go(func() { want("old", 2) })
	}
	all.Wait()
	h.document("/client", redirects+`,"client_name":"new"`)
	want("old", 2)
	age(r.documents, usualFresh)
	want("new", 3)

	h.handle("/client", status(503))
	age(r.documents, usualFresh)
	want("new", 4)
	age(r.documents, staleFor)
	want("", 5)

	h.document("/client", redirects+`,"client_name":"back"`)
	want("back", 6)
	h.handle("/client", status(404))
	age(r.documents, usualFresh)
	want("", 7)
}

func TestCacheControlIsHeldWithinBounds(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": usualFresh, "public, Max-Age=600": 10 * time.Minute, "max-age=0": shortestFresh, "max-age=999999999": longestFresh, "max-age=600, no-store": shortestFresh,
	} {
		if got := freshFor(http.Header{"Cache-Control": {header}}); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}

func TestFetchesAtOnceAreBounded(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	r, _ := replicas(t, Options{Documents: h.allowed()})
	r.documents.fetcher.client.Timeout = testbed.Patience
	r.documents.fetcher.slots = make(chan struct{}, 1)
	arrived, release := make(chan struct{}), make(chan struct{})
	var slow sync.WaitGroup
	slow.Go(func() {
		_, _ = r.Find(t.Context(), h.handle("/slow", func(http.ResponseWriter, *http.Request) { close(arrived); <-release }))
	})
	<-arrived
	id := h.document("/client", redirects)
	if _, err := r.Find(t.Context(), id); err == nil || h.connections.Load() != 1 {
		t.Errorf("got %v after %d connections", err, h.connections.Load())
	}
	close(release)
	slow.Wait()
	must(r.Find(t.Context(), id))
}

func FuzzParseDocument(f *testing.F) {
	const id = "https://example.com/client"
	for fields := range documentFields {
		f.Add(id, []byte(`{"client_id":"`+id+`",`+fields+`}`))
	}
	f.Add(id, []byte(`{"client_id":"`+id+`",`+redirects+`,"token_endpoint_auth_method":"private_key_jwt","jwks":`+published(newKey("a"))+`}`))
	f.Fuzz(func(t *testing.T, id string, body []byte) {
		c, err := parseDocument(id, body)
		if err != nil {
			return
		}
		if must(decodeMetadata(body)).ID != id || c.secretDigest != nil || !presentable(c.Name, c.RedirectURIs) || (!c.public && c.keys.url == "" && c.keys.inline == nil) {
			t.Errorf("accepted %+v", c)
		}
	})
}
