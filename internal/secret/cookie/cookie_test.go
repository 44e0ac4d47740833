package cookie

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/secret/keyring"
)

func FuzzOnlyACookieThatWasSetOpens(f *testing.F) {
	f.Add([]byte("short"), `p_c_0=AAAA; p_c_1="`)
	f.Add([]byte("a value that is long enough to need both of the parts: 0123456789"), "p_c_1=;;=")
	key, _ := keyring.NewKey(strings.Repeat("k", 32))
	jar, c := Jar{Secrets: keyring.Ring{key}, Prefix: "p_"}, Cookie{Name: "c", Lifetime: time.Hour, MaxBytes: 100, Parts: 2}
	f.Fuzz(func(t *testing.T, content []byte, madeUp string) {
		var got []byte
		if jar.Get(&http.Request{Header: http.Header{"Cookie": {madeUp}}}, c, &got) {
			t.Errorf("a made-up cookie opens as %q", got)
		}
		w, r := httptest.NewRecorder(), &http.Request{Header: http.Header{}}
		_, err := jar.Set(w, c, content)
		for _, part := range w.Result().Cookies() {
			r.AddCookie(part)
		}
		if opens := jar.Get(r, c, &got); opens == errors.Is(err, ErrTooLarge) || (opens && !bytes.Equal(got, content)) {
			t.Errorf("setting it gave %v, and it opens as %q: %t", err, got, opens)
		}
	})
}
