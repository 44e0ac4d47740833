package confirm

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// A prefix is part of what a confirmation is sealed under, so a model's never opens as a user's.
const (
	modelPrefix   = "cf2_"
	format1Prefix = "cf1_"
	userPrefix    = "cu1_"
)

// confirmation is sealed under the call that it is for. A model carries it as an argument, and a host as requestState.
type confirmation struct {
	ID      string `json:"i"`
	Expires int64  `json:"e"`
	Preview string `json:"p"`
}

func seal(a *operation.Attempt) string {
	expires := a.Now().Add(catalog.ConfirmationLife).Unix()
	if !a.Tool.AskUser {
		return sealShort(a, expires)
	}
	// Text and a number always encode.
	plain, _ := json.Marshal(confirmation{ID: rand.Text()[:16], Expires: expires, Preview: gate.PreviewDigests(a)[0]})
	return userPrefix + a.Secrets().SealText(userLabel(a), plain)
}

// userLabel has repeat_of, since the user is told whether the call is a repeat.
func userLabel(a *operation.Attempt) string { return userPrefix + gate.Binding(a) + a.Command.RepeatOf }

func open(a *operation.Attempt, sealed string) (given confirmation, err error) {
	var plain []byte
	switch {
	case a.Tool.AskUser:
		plain, err = a.Secrets().OpenText(userLabel(a), strings.TrimPrefix(sealed, userPrefix))
	case strings.HasPrefix(sealed, format1Prefix):
		plain, err = a.Secrets().OpenText(format1Prefix+gate.Format1Binding(a), strings.TrimPrefix(sealed, format1Prefix))
	default:
		return openShort(a, strings.TrimPrefix(sealed, modelPrefix))
	}
	if err != nil {
		return given, err
	}
	return given, json.Unmarshal(plain, &given)
}

// A model must type its confirmation, so that one holds only an expiry and a nonce, and has
// the preview in its label. A hint follows, made of the call alone. It lets nothing through:
// it tells a confirmation whose preview has changed from one that is for another call.
const (
	sealedBytes = 16 + 4 + 4
	hintDigits  = 6
)

func sealShort(a *operation.Attempt, expires int64) string {
	call, plain := gate.Binding(a), make([]byte, 8)
	binary.BigEndian.PutUint32(plain, uint32(expires))
	_, _ = rand.Read(plain[4:]) // It never fails.
	sealed := a.Secrets().SealShort(shortLabel(a, call), plain)
	hint, _ := hex.DecodeString(a.Secrets().Digest(modelPrefix, call, string(sealed))[:hintDigits])
	return modelPrefix + base64.RawURLEncoding.EncodeToString(append(sealed, hint...))
}

func shortLabel(a *operation.Attempt, call string) string {
	return modelPrefix + call + string(value.Canonical(a.Command.Preview))
}

// openShort leaves Preview empty if it is not the call's.
func openShort(a *operation.Attempt, text string) (none confirmation, _ error) {
	whole, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(whole) != sealedBytes+hintDigits/2 {
		return none, errors.New("the text is not a confirmation")
	}
	call, sealed, hint := gate.Binding(a), whole[:sealedBytes], hex.EncodeToString(whole[sealedBytes:])
	if !slices.ContainsFunc(a.Secrets().Digests(modelPrefix, call, string(sealed)), func(digest string) bool { return digest[:hintDigits] == hint }) {
		return none, errors.New("the confirmation is for another call")
	}
	given := confirmation{ID: hex.EncodeToString(sealed[:10]), Expires: math.MaxInt64}
	if plain, err := a.Secrets().OpenShort(shortLabel(a, call), sealed); err == nil {
		given.Expires, given.Preview = int64(binary.BigEndian.Uint32(plain)), gate.PreviewDigests(a)[0]
	}
	return given, nil
}
