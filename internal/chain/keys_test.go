package chain

import (
	"crypto/ecdh"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

func TestKeysAsPeopleSaveThem(t *testing.T) {
	privatePEM, publicPEM, err := GenerateKey()
	must(t, err)
	for _, save := range []func(string) string{
		func(s string) string { return s },
		strings.TrimSpace,
		func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") + "\r\n" },
	} {
		private, err := ParsePrivateKey([]byte(save(string(privatePEM))))
		must(t, err)
		public, err := ParsePublicKey([]byte(save(string(publicPEM))))
		must(t, err)
		if !public.Equal(private.Public()) {
			t.Error("the keys are not a pair")
		}
	}
}

func TestWrongKeysAreExplained(t *testing.T) {
	privatePEM, publicPEM, err := GenerateKey()
	must(t, err)
	foreign, err := ecdh.P256().GenerateKey(nil)
	must(t, err)
	der, err := x509.MarshalPKIXPublicKey(foreign.PublicKey())
	must(t, err)
	for want, text := range map[string][]byte{
		"not in PEM form":    []byte("keys/audit.pub"),
		`is a "PRIVATE KEY"`: privatePEM,
		"more than one":      append(publicPEM, publicPEM...),
		"damaged":            pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: der[1:]}),
		"not an Ed25519":     pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: der}),
	} {
		_, err := ParsePublicKey(text)
		wantError(t, err, want)
	}
}
