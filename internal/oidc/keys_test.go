package oidc

import "testing"

func FuzzParseKeys(f *testing.F) {
	f.Add(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}`)
	f.Add(`{"keys":[{"kty":"oct","k":"AAAA"},{"kty":"RSA","n":"AQAB","e":"AQAB"},null]}`)
	f.Fuzz(func(t *testing.T, document string) {
		keys, _ := parseKeys([]byte(document))
		for _, key := range keys {
			if !key.IsPublic() || key.thumbprint == "" {
				t.Errorf("got the key %+v, want public keys alone", key)
			}
		}
	})
}
