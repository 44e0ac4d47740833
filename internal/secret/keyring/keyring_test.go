package keyring

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzASealedValueOpensOnlyAsItWasSealed(f *testing.F) {
	f.Add("label", []byte("plain"), uint(0))
	f.Add("", []byte{}, uint(200))
	old, _ := NewKey(strings.Repeat("o", 32))
	current, _ := NewKey(strings.Repeat("c", 32))
	before, after := Ring{old}, Ring{current, old}
	f.Fuzz(func(t *testing.T, label string, plain []byte, bit uint) {
		for _, kind := range []struct {
			sealed []byte
			open   func(Ring, string, []byte) ([]byte, error)
		}{{before.Seal(label, plain), Ring.Open}, {before.SealShort(label, plain), Ring.OpenShort}} {
			if got, err := kind.open(after, label, kind.sealed); err != nil || !bytes.Equal(got, plain) {
				t.Errorf("after a rotation, got %q and %v", got, err)
			}
			opens := func(r Ring, label string, sealed []byte) bool {
				_, err := kind.open(r, label, sealed)
				return err == nil
			}
			changed := bytes.Clone(kind.sealed)
			changed[bit/8%uint(len(changed))] ^= 1 << (bit % 8)
			if opens(after, label+"x", kind.sealed) || opens(Ring{current}, label, kind.sealed) || opens(after, label, changed) || opens(after, label, plain) {
				t.Error("it opens under another label or key, when changed, or unsealed")
			}
		}
	})
}
