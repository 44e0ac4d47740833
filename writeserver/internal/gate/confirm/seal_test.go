package confirm

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// FuzzAConfirmationOpensOnlyAsItWasSealed lays the bytes over a good confirmation, and tries them as one.
func FuzzAConfirmationOpensOnlyAsItWasSealed(f *testing.F) {
	for _, seed := range []string{"", "\x01", "\n", strings.Repeat("\x00", 25) + "\x01", strings.Repeat("A", 36)} {
		f.Add(seed, "ann", "7")
		f.Add(seed, "bob", "7")
		f.Add(seed, "ann", "8")
	}
	old, _ := keyring.NewKey(strings.Repeat("o", 32))
	current, _ := keyring.NewKey(strings.Repeat("c", 32))
	pay := &catalog.Tool{Args: &args.Schema{}}
	f.Fuzz(func(t *testing.T, text, subject, owed string) {
		attempt := func(subject, owed string, keys ...keyring.Key) *operation.Attempt {
			in := engine.Input{Caller: tool.Caller{Subject: subject}, Preview: value.Object{{Name: "owed", Value: value.String(strings.ToValidUTF8(owed, "?"))}}}
			return operation.NewJournal(operation.Options{Secrets: keys}).Begin(t.Context(), pay, operation.Command{Input: in})
		}
		const expires = 1_900_000_000
		first, later := attempt("ann", "7", old), attempt(subject, owed, current, old)
		good := strings.TrimPrefix(sealShort(first, expires), modelPrefix)
		sealed, _ := openShort(first, good)
		changed := []byte(good)
		for i := range min(len(text), len(changed)) {
			changed[i] ^= text[i]
		}
		for _, given := range []string{good, string(changed), text, good + text} {
			got, err := openShort(later, given)
			// A decoder passes over line ends, so those spellings must be spent as one.
			isGood := strings.NewReplacer("\n", "", "\r", "").Replace(given) == good
			passes := err == nil && got.Preview != ""
			if passes != (isGood && subject == "ann" && owed == "7") || passes && (got.ID != sealed.ID || got.Expires != expires) {
				t.Errorf("%q opens for %q and %q as %+v, %v", given, subject, owed, got, err)
			}
			if isGood && subject == "ann" && err != nil {
				t.Errorf("a changed preview is taken for another call: %v", err)
			}
		}
	})
}
