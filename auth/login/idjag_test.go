package login

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
)

// unsignedIDJAG has the form of one. loginserver tests those that a provider has signed.
func unsignedIDJAG(payload string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"EdDSA","typ":"application/oauth-id-jag+jwt"}`)) + "." + encode([]byte(payload)) + ".c2ln"
}

func TestOnlyADocumentsClientNeedsNoProofForAnIDJAG(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(o *Options) {
		o.IDJAG = &IDJAG{Verify: func(context.Context, string) (Person, error) {
			return Person{Subject: "clerk", Groups: []string{"read"}}, nil
		}, MayOmitEmail: true}
	})
	for origin, want := range map[clients.Origin]bool{clients.Catalog: false, clients.Registered: false, clients.Document: true} {
		now := time.Now().Unix()
		payload := fmt.Sprintf(`{"aud":%q,"client_id":"c","sub":"clerk","scope":"read","jti":%q,"iat":%d,"exp":%d}`, issuerURL, rand.Text(), now, now+300)
		_, err := s.replicas[0].redeemIDJAG(t.Context(), clients.Client{ID: "c", Origin: origin}, url.Values{"assertion": {unsignedIDJAG(payload)}})
		if (err == nil) != want {
			t.Errorf("a client of origin %d got the error %v", origin, err)
		}
	}
}

func FuzzIDJAG(f *testing.F) {
	f.Add(`{"aud":"a","client_id":"c","sub":"s","jti":"j","iat":1000,"exp":1300,"resource":["r"]}`)
	f.Add(`{"aud":"a","client_id":"c","sub":"s","jti":"j","iat":-9e18,"exp":1300}`)
	f.Add(`{"aud":"a","client_id":"c","sub":"s","jti":"j","iat":1000,"exp":9.223372e18}`)
	f.Add(`{"aud":"b","aud":"a","exp":null}`)
	f.Fuzz(func(t *testing.T, payload string) {
		said, err := parseIDJAG(unsignedIDJAG(payload))
		if err != nil || said.check("a", "c", time.Unix(1000, 0)) != nil {
			return
		}
		if left := int64(*said.Expiry) - 1000; left < -60 || left > 3660 || said.ID == "" {
			t.Errorf("%s passed", payload)
		}
	})
}
