package gate

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// storedProofs are of versions 1 and 2, under the key below, and expire after the year 2100.
var storedProofs = []string{
	"pf1_7-BMrH2BJGQ1KwJTVZQy8imgYkjq4yIO2tjQTRPk_Syv3jpu_2OEjZniUoS6sInEnRf25pZPF6IfJ2o",
	"pf2_u8WFdmJxc3yW_RVb5kP-f5vuSuiSQJ8c3xfUWaEsUl6IwRnZ",
}

var agent = tool.Caller{Issuer: "https://login.example.com", Subject: "agent"}

func gatesWithKey(t testing.TB) *Gates {
	key, err := keyring.NewKey(strings.Repeat("k", 32))
	if err != nil {
		t.Fatal(err)
	}
	return &Gates{readKeys: keyring.Ring{key}}
}

func identityOf(values ...string) *catalog.Prerequisite {
	return &catalog.Prerequisite{Name: "identity", ByRead: true, Values: values}
}

func TestAProofOfOneShortValueIsShort(t *testing.T) {
	for _, v := range []value.Value{value.Number("9007199254740993"), value.String("cus_NffrFeUfNV2Hi")} {
		proof := sealProof(gatesWithKey(t).readKeys, "identity", agent, value.Object{{Name: "a_long_name_costs_nothing", Value: v}}, time.Now())
		if len(proof) > 56 {
			t.Errorf("the proof of %s has %d characters, want at most 56", v, len(proof))
		}
	}
}

func TestAProofsValuesKeepTheirNames(t *testing.T) {
	g := gatesWithKey(t)
	values := value.Object{{Name: "tenant", Value: value.List{value.String(`a","b`), nil}}, {Name: "customer", Value: value.Number("1.50")}}
	proof := sealProof(g.readKeys, "identity", agent, values, time.Now().Add(time.Hour))
	if got, fault := g.Open(identityOf("customer", "tenant"), agent, proof); !value.Equal(got, values) {
		t.Errorf("got %v, %q", got, fault)
	}
	for _, edited := range []*catalog.Prerequisite{identityOf("customer"), identityOf("account", "tenant"), identityOf("tenant", "user")} {
		if got, fault := g.Open(edited, agent, proof); fault == "" {
			t.Errorf("under the names %v it opened as %v", edited.Values, got)
		}
	}
}

func FuzzProof(f *testing.F) {
	g := gatesWithKey(f)
	for _, stored := range storedProofs {
		for _, seed := range []string{stored, "", stored[:4], stored + "A", stored + "!", stored[1:]} {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, proof string) {
		values, fault := g.Open(identityOf("id"), agent, proof)
		// A base64 decoder passes over line ends.
		joined := strings.NewReplacer("\r", "", "\n", "").Replace(proof)
		genuine := slices.Contains(storedProofs, joined) && proof[:4] == joined[:4]
		if genuine != (fault == "") || genuine != (values.Get("id") == value.Number("9007199254740993")) {
			t.Fatalf("%q opened as %v, %q", proof, values, fault)
		}
	})
}
