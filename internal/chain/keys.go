package chain

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

const (
	privateBlock = "PRIVATE KEY"
	publicBlock  = "PUBLIC KEY"
)

// GenerateKey returns a new Ed25519 key pair as PEM: PKCS #8 and PKIX.
func GenerateKey() (privatePEM, publicPEM []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, fmt.Errorf("generate a signing key: %w", err)
	}
	privateDER, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, nil, fmt.Errorf("encode the private key: %w", err)
	}
	publicDER, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return nil, nil, fmt.Errorf("encode the public key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: privateDER}),
		pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: publicDER}), nil
}

// ParsePrivateKey reads an Ed25519 key in PKCS #8 PEM.
func ParsePrivateKey(text []byte) (ed25519.PrivateKey, error) {
	return parseKey[ed25519.PrivateKey](text, privateBlock, "audit.pem", x509.ParsePKCS8PrivateKey)
}

// ParsePublicKey reads an Ed25519 key in PKIX PEM.
func ParsePublicKey(text []byte) (ed25519.PublicKey, error) {
	return parseKey[ed25519.PublicKey](text, publicBlock, "audit.pub", x509.ParsePKIXPublicKey)
}

func parseKey[Key ~[]byte](text []byte, blockType, file string, parse func([]byte) (any, error)) (Key, error) {
	refuse := func(cause string) (Key, error) {
		return nil, fmt.Errorf("%s: use the %s that `postern keygen` writes", cause, file)
	}
	block, rest := pem.Decode(bytes.TrimSpace(textfile.Bytes(text)))
	if block == nil {
		return refuse("the key is not in PEM form")
	}
	if block.Type != blockType {
		return refuse(fmt.Sprintf("the key is a %.40q, and must be a %q", block.Type, blockType))
	}
	if another, _ := pem.Decode(rest); another != nil {
		return refuse("there is more than one key in the file")
	}
	parsed, err := parse(block.Bytes)
	if err != nil {
		return refuse("the key is damaged")
	}
	key, ok := parsed.(Key)
	if !ok {
		return refuse("the key is not an Ed25519 key")
	}
	return key, nil
}

// keyID tells a verifier which of its keys to try. It proves nothing.
func keyID(key ed25519.PublicKey) string { return hashOf(key)[:16] }
