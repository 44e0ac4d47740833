package gate

import (
	"testing"

	"github.com/postern-mcp/postern/internal/value"
)

func TestOneValueHasOneRateKey(t *testing.T) {
	seen := map[string]bool{}
	for _, spellings := range [][]value.Value{
		value.Strings([]string{"ana@example.com", "ÀNä@example.com ", "a\u200bna@ｅxample.com"}),
		value.Strings([]string{"anna@example.com"}),
		value.Strings([]string{"7", "007", " 7.00", "0.7e1", "+7"}),
		value.Strings([]string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "{A0EEBC999C0B4EF8-BB6D6BB9BD380A11}"}),
		{value.Strings([]string{"a", "é"}), value.Strings([]string{"A", "e"})},
		{value.Object{{Name: "a", Value: value.String("ø")}}, value.Object{{Name: "a", Value: value.String("O")}}},
	} {
		key := string(value.Canonical(loosely(spellings[0])))
		if seen[key] {
			t.Errorf("%v has another value's key", spellings[0])
		}
		seen[key] = true
		for _, other := range spellings[1:] {
			if got := string(value.Canonical(loosely(other))); got != key {
				t.Errorf("%v has the key %s, want %s", other, got, key)
			}
		}
	}
}
