package gate

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// storedProof is of version 1, under the key below, and expires in the year 2200.
const storedProof = "pf1_7-BMrH2BJGQ1KwJTVZQy8imgYkjq4yIO2tjQTRPk_Syv3jpu_2OEjZniUoS6sInEnRf25pZPF6IfJ2o"

func FuzzProof(f *testing.F) {
	key, err := keyring.NewKey(strings.Repeat("k", 32))
	if err != nil {
		f.Fatal(err)
	}
	g, identity := &Gates{readKeys: keyring.Ring{key}}, &catalog.Prerequisite{Name: "identity", ByRead: true}
	caller := tool.Caller{Issuer: "https://login.example.com", Subject: "agent"}
	for _, seed := range []string{storedProof, "", proofPrefix, storedProof + "A", storedProof[1:]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, proof string) {
		values, fault := g.Open(identity, caller, proof)
		// A base64 decoder passes over line ends.
		genuine := strings.HasPrefix(proof, proofPrefix) && strings.NewReplacer("\r", "", "\n", "").Replace(proof) == storedProof
		if genuine != (fault == "") || genuine != (values.Get("id") == value.Number("9007199254740993")) {
			t.Fatalf("%q opened as %v, %q", proof, values, fault)
		}
	})
}
