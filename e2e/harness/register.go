package harness

import (
	"net/http"
	"strings"
	"testing"
)

// Register adds a confidential client for the authorization code flow.
func (p *Provider) Register(t testing.TB, redirectURI string) (id, secret string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, p.URL+"/reg", strings.NewReader(encode(t, object{"redirect_uris": []string{redirectURI}})))
	Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	client := send(nil, request).WantStatus(t, http.StatusCreated).Body
	return client.Get("client_id").Text(), client.Get("client_secret").Text()
}
