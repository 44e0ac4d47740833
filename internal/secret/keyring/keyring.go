// Package keyring makes digests and sealed values under a secret that can be rotated.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"

	"github.com/tink-crypto/tink-go/v2/daead/subtle"

	"github.com/postern-mcp/postern/internal/config/setting"
)

const (
	minSecretBytes = 32
	digestBytes    = 20
)

var errNotOurs = errors.New("no secret of this server opens the sealed value")

// Key is one secret. It prints as its id.
type Key struct {
	id string
	// macs holds HMACs that have the secret, which takes as long to set as a digest does.
	macs *sync.Pool
	aead cipher.AEAD
	siv  *subtle.AESSIV
}

// NewKey accepts any text of 32 bytes or more.
func NewKey(text string) (Key, error) {
	if len(text) < minSecretBytes {
		return Key{}, fmt.Errorf("the secret has %d bytes and needs %d; make one with `postern keygen`", len(text), minSecretBytes)
	}
	k := Key{macs: &sync.Pool{New: func() any { return hmac.New(sha256.New, []byte(text)) }}}
	k.id = k.digest("id")[:12]
	block, err := aes.NewCipher(k.mac("seal"))
	if err != nil {
		return Key{}, err
	}
	if k.aead, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return Key{}, err
	}
	k.siv, err = subtle.NewAESSIV(append(k.mac("short seal", "mac"), k.mac("short seal", "cipher")...))
	return k, err
}

func (k Key) String() string { return "secret " + k.id }

// mac puts each part's length before it, so that no two lists of parts collide.
func (k Key) mac(purpose string, parts ...string) []byte {
	message := make([]byte, 0, 256)
	for _, part := range append([]string{purpose}, parts...) {
		message = append(binary.BigEndian.AppendUint64(message, uint64(len(part))), part...)
	}
	h := k.macs.Get().(hash.Hash)
	defer k.macs.Put(h)
	h.Reset()
	h.Write(message)
	return h.Sum(nil)
}

func (k Key) digest(purpose string, parts ...string) string {
	return hex.EncodeToString(k.mac(purpose, parts...)[:digestBytes])
}

// Ring is the current key, followed by older ones that are still recognised.
type Ring []Key

// Load resolves one key from each setting.
func Load(settings ...setting.Setting) (Ring, error) {
	var ring Ring
	for _, s := range settings {
		text, err := s.Resolve()
		if err != nil {
			return nil, err
		}
		key, err := NewKey(text)
		if err != nil {
			return nil, s.Errorf("%w", err)
		}
		ring = append(ring, key)
	}
	return ring, nil
}

// ID names the current key, and tells nothing of it.
func (r Ring) ID() string { return r[0].id }

// Holds reports whether any of the keys has the id.
func (r Ring) Holds(id string) bool { return r.From(id) != nil }

// From returns the ring in which the key with the id is the current one, or nil.
func (r Ring) From(id string) Ring {
	if at := slices.IndexFunc(r, func(k Key) bool { return k.id == id }); at >= 0 {
		return r[at:]
	}
	return nil
}

// Digest is an HMAC of the parts under the current key.
func (r Ring) Digest(purpose string, parts ...string) string { return r[0].digest(purpose, parts...) }

// Digests returns the digest under each key, the current one first.
func (r Ring) Digests(purpose string, parts ...string) []string {
	digests := make([]string, len(r))
	for i, key := range r {
		digests[i] = key.digest(purpose, parts...)
	}
	return digests
}

// Seal encrypts and signs plain, so that it opens only under the same label.
func (r Ring) Seal(label string, plain []byte) []byte {
	return r[0].aead.Seal(nil, nil, plain, []byte(label))
}

// Open undoes Seal.
func (r Ring) Open(label string, sealed []byte) ([]byte, error) {
	for _, key := range r {
		if plain, err := key.aead.Open(nil, nil, sealed, []byte(label)); err == nil {
			return plain, nil
		}
	}
	return nil, errNotOurs
}

// SealShort is Seal for what a model must type. AES-SIV (RFC 5297) adds only its tag
// of 16 bytes, and no nonce, so equal values under one label are sealed alike.
func (r Ring) SealShort(label string, plain []byte) []byte {
	sealed, _ := r[0].siv.EncryptDeterministically(plain, []byte(label)) // It refuses only what no memory holds.
	return sealed
}

// OpenShort undoes SealShort.
func (r Ring) OpenShort(label string, sealed []byte) ([]byte, error) {
	for _, key := range r {
		if plain, err := key.siv.DecryptDeterministically(sealed, []byte(label)); err == nil {
			return plain, nil
		}
	}
	return nil, errNotOurs
}

// SealText is Seal for a value that a client carries and gives back.
func (r Ring) SealText(label string, plain []byte) string {
	return base64.RawURLEncoding.EncodeToString(r.Seal(label, plain))
}

// OpenText undoes SealText.
func (r Ring) OpenText(label, text string) ([]byte, error) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil {
		return nil, errors.New("the text is not a sealed value")
	}
	return r.Open(label, sealed)
}
