package gate

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// A proof is a handle and not server state, since one service account may carry many
// conversations. A model types it into each call, so it holds only its expiry and its
// values. Its format, its name, its principal and the values' names are in the label.
const (
	proofPrefix        = "pf2_"
	format1ProofPrefix = "pf1_"
)

func proofLabel(prefix, name string, caller tool.Caller, valueNames ...string) string {
	return string(value.JSON(value.Strings(append([]string{prefix, name, caller.Principal()}, valueNames...))))
}

// sealProof rounds the expiry up to a second.
func sealProof(keys keyring.Ring, name string, caller tool.Caller, values value.Object, expires time.Time) string {
	var names []string
	var list value.List
	for _, field := range slices.SortedFunc(slices.Values(values), func(a, b value.Field) int { return strings.Compare(a.Name, b.Name) }) {
		names, list = append(names, field.Name), append(list, field.Value)
	}
	bracketed := value.JSON(list)
	plain := append(binary.BigEndian.AppendUint32(nil, uint32(expires.Add(time.Second-1).Unix())), bracketed[1:len(bracketed)-1]...)
	return proofPrefix + base64.RawURLEncoding.EncodeToString(keys.SealShort(proofLabel(proofPrefix, name, caller, names...), plain))
}

func openProof(keys keyring.Ring, p *catalog.Prerequisite, caller tool.Caller, proof string) (values value.Object, expires time.Time, genuine bool) {
	text, ours := strings.CutPrefix(proof, proofPrefix)
	if !ours {
		return openFormat1Proof(keys, p, caller, proof)
	}
	sealed, textErr := base64.RawURLEncoding.Strict().DecodeString(text)
	plain, err := keys.OpenShort(proofLabel(proofPrefix, p.Name, caller, p.Values...), sealed)
	if textErr != nil || err != nil || len(plain) < 4 {
		return nil, expires, false
	}
	parsed, _ := value.ParseReply(slices.Concat([]byte("["), plain[4:], []byte("]")), value.DefaultLimits())
	list, _ := parsed.(value.List)
	values = value.Object{}
	for i, v := range list[:min(len(list), len(p.Values))] {
		values = append(values, value.Field{Name: p.Values[i], Value: v})
	}
	return values, time.Unix(int64(binary.BigEndian.Uint32(plain)), 0), true
}

func openFormat1Proof(keys keyring.Ring, p *catalog.Prerequisite, caller tool.Caller, proof string) (values value.Object, expires time.Time, genuine bool) {
	text, ours := strings.CutPrefix(proof, format1ProofPrefix)
	plain, err := keys.OpenText(proofLabel(format1ProofPrefix, p.Name, caller), text)
	if !ours || err != nil || len(plain) < 8 {
		return nil, expires, false
	}
	parsed, _ := value.ParseReply(plain[8:], value.DefaultLimits())
	values, genuine = parsed.(value.Object)
	return values, time.UnixMilli(int64(binary.BigEndian.Uint64(plain))), genuine
}
