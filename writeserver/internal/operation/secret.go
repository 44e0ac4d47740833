package operation

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
)

const (
	minSecretBytes = 32
	digestBytes    = 20
)

// Secret keys the digests and masks that the chain holds in place of what callers sent.
type Secret struct {
	id   string
	key  []byte
	aead cipher.AEAD
}

// NewSecret accepts any text of 32 bytes or more.
func NewSecret(text string) (Secret, error) {
	if len(text) < minSecretBytes {
		return Secret{}, fmt.Errorf("the secret has %d bytes and needs %d; make one with `postern keygen`", len(text), minSecretBytes)
	}
	s := Secret{key: []byte(text)}
	s.id = s.digest("id")[:12]
	block, err := aes.NewCipher(s.mac("seal"))
	if err != nil {
		return Secret{}, err
	}
	s.aead, err = cipher.NewGCMWithRandomNonce(block)
	return s, err
}

func (s Secret) String() string { return "secret " + s.id }

// mac puts each part's length before it, so that no two lists of parts collide.
func (s Secret) mac(purpose string, parts ...string) []byte {
	h := hmac.New(sha256.New, s.key)
	for _, part := range append([]string{purpose}, parts...) {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return h.Sum(nil)
}

func (s Secret) digest(purpose string, parts ...string) string {
	return hex.EncodeToString(s.mac(purpose, parts...)[:digestBytes])
}

// secrets is the current secret, followed by older ones that are still looked up.
type secrets []Secret

func (s secrets) current() Secret { return s[0] }

// digests returns the digest under each secret, the current one first.
func (s secrets) digests(purpose string, parts ...string) []string {
	digests := make([]string, len(s))
	for i, secret := range s {
		digests[i] = secret.digest(purpose, parts...)
	}
	return digests
}

// seal encrypts plain so that it opens only under the same label.
func (s secrets) seal(label string, plain []byte) []byte {
	return s.current().aead.Seal(nil, nil, plain, []byte(label))
}

func (s secrets) open(label string, sealed []byte) ([]byte, error) {
	for _, secret := range s {
		if plain, err := secret.aead.Open(nil, nil, sealed, []byte(label)); err == nil {
			return plain, nil
		}
	}
	return nil, errors.New("no secret of this replica opens the sealed value")
}
