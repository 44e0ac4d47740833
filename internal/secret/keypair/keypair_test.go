package keypair

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"testing"
)

func FuzzBadFilesLeaveTheLastPair(f *testing.F) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	certDER, certErr := x509.CreateCertificate(nil, &x509.Certificate{SerialNumber: big.NewInt(1)}, &x509.Certificate{}, private.Public(), private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if certErr != nil || keyErr != nil {
		f.Fatal(certErr, keyErr)
	}
	goodCert, goodKey := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	f.Add(goodCert+"\r\n", goodKey)
	f.Add(goodCert, goodKey[:60])
	f.Fuzz(func(t *testing.T, cert, key string) {
		var l Latest
		if err := l.Offer(goodCert, goodKey); err != nil {
			t.Fatal(err)
		}
		last := l.Pair()
		if err := l.Offer(cert, key); l.Pair() == nil || (err != nil && (l.Pair() != last || !errors.Is(err, errNoPair))) {
			t.Errorf("got %v, and the pair %p in place of %p", err, l.Pair(), last)
		}
	})
}
