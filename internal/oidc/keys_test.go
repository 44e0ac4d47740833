package oidc

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

func FuzzParseKeys(f *testing.F) {
	f.Add(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`)
	f.Add(`{"keys":[{"kty":"oct","k":"AAAA"},{"kty":"RSA","n":"AQAB","e":"AQAB"},null]}`)
	f.Fuzz(func(t *testing.T, document string) {
		var set keyDocument
		_ = json.Unmarshal([]byte(document), &set, value.Lenient) // What was read before a fault is tried too.
		for _, key := range set.signingKeys() {
			if !key.IsPublic() || key.thumbprint == "" {
				t.Errorf("got the key %+v, want public keys alone", key)
			}
		}
	})
}
