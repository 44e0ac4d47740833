package postgres

import (
	"testing"

	"github.com/postern-mcp/postern/internal/value"
)

func FuzzDecodeArray(f *testing.F) {
	for _, seed := range []string{`{{1,NULL},{"a\"",b}}`, "[0:1]={a,b}", "{", `{"\`, "{,}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := decodeArray(text, ',', decodeText); got == nil {
			t.Fatal("an array became NULL")
		}
		want := value.List{value.String(text), nil}
		if got := decodeArray(arrayText(want), ',', decodeText); !value.Equal(got, want) {
			t.Fatalf("got %s, want %s", value.JSON(got), value.JSON(want))
		}
	})
}
