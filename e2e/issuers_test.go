package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestOneSubjectAtTwoIssuersIsTwoCallers(t *testing.T) {
	t.Parallel()
	providers := [2]*harness.Provider{harness.StartProvider(t), harness.StartProvider(t)}
	d := harness.Deploy(t, harness.Options{
		Services: fixture(t, "issuers.yaml"), Provider: providers[0],
		Database: harness.NewDatabase(t, harness.SQLite, shopSchema(t, harness.SQLite)),
		Settings: map[string]any{
			"auth.proof_key.file": "keys/proof_key",
			"read.rate_limit":     map[string]any{"per_second": 0.001, "burst": 3},
			"auth.issuers": []map[string]any{
				{"url": providers[0].URL},
				{"url": providers[1].URL, "audience": map[string]string{"read": "urn:read", "write": "urn:write"}},
			},
		},
	})
	read, write := d.Read.Start(t), d.Write.Start(t)
	who := harness.Identity{Subject: "clerk", Scopes: []string{"desk:read", "desk:write"}}
	readers := [2]harness.Client{read.As(t, who), {URL: read.URL, Token: providers[1].Token(t, "urn:read", who)}}
	writers := [2]harness.Client{write.As(t, who), {URL: write.URL, Token: providers[1].Token(t, "urn:write", who)}}

	// The first uses up both rate limits before the second begins.
	var proofs, operations [2]string
	for i, reader := range readers {
		proofs[i] = reader.Call("desk_verify", `{}`).Result(t).Get("proof").Text()
		reader.Call("desk_guess", `{}`).Result(t)
		reader.Call("desk_guess", `{}`).Error(t, "rate_limited")
		reader.List().WantStatus(t, http.StatusTooManyRequests)
	}
	pay := func(proof, key string, cents int) harness.JSON {
		return harness.JSONf(`{"proof":%q,"idempotency_key":%q,"cents":%d}`, proof, key, cents)
	}
	for i, writer := range writers {
		writer.Call("desk_pay", pay(proofs[1-i], "k", 500)).Error(t, "prerequisite_required")
		operations[i] = writer.Call("desk_pay", pay(proofs[i], "k", 500)).Result(t).Get("operation_id").Text()
		writer.Call("desk_pay", pay(proofs[i], "another", 600)).Error(t, "over_budget")
		d.Database.Want(t, "SELECT count(*) FROM payments WHERE clerk = '"+providers[i].URL+"'", "1")
	}
	for i, writer := range writers {
		own := writer.Call("postern_get_operation", `{"idempotency_key":"k"}`).Result(t)
		own.Want(t, "operation_id", harness.JSONf("%q", operations[i]))
		writer.Call("postern_get_operation", harness.JSONf(`{"operation_id":%q}`, operations[1-i])).Error(t, "not_found")
	}

	for _, foreign := range []string{readers[1].Token, providers[1].Token(t, d.Write.URL, who), providers[0].Token(t, "urn:write", who)} {
		harness.Client{URL: write.URL, Token: foreign}.List().WantStatus(t, http.StatusUnauthorized)
	}
}

func TestOpaqueTokens(t *testing.T) {
	t.Parallel()
	provider := harness.StartProvider(t, shopScopes...)
	s := newShop(t, harness.SQLite, harness.Options{Provider: provider, Settings: map[string]any{
		"auth.issuers": []map[string]any{{"url": provider.URL, "introspection": map[string]any{
			"id": harness.BackendClient, "secret": map[string]string{"env": "INTROSPECTION_SECRET"},
		}}},
	}})
	s.Write.Env = append(s.Write.Env, "INTROSPECTION_SECRET="+harness.BackendSecret)
	first, second := s.Write.Start(t), s.Write.Start(t)
	token := provider.OpaqueToken(t, s.Write.URL, "clerk", "shop:pay")
	list := func(at *harness.Server, token string) harness.Reply {
		return harness.Client{URL: at.URL, Token: token}.List()
	}

	client := harness.Client{URL: first.URL, Token: token}
	client.Call("shop_pay", keyedPayment).Result(t)
	wantStepUp(t, client.Call("shop_cancel_order", `{"id":1}`), "shop:cancel_order")
	// The same person with a JWT is the same caller.
	first.As(t, clerk).Call("shop_pay", keyedPayment).Result(t).Want(t, "deduplicated", "true")
	s.Database.Want(t, "SELECT clerk FROM payments", "clerk")

	list(first, "made-up").WantStatus(t, http.StatusUnauthorized)
	list(first, provider.OpaqueToken(t, s.Read.URL, "clerk", "shop:pay")).WantStatus(t, http.StatusUnauthorized)
	first.AwaitLog(t, "expected audience", s.Read.URL)

	// The second replica remembers nothing of the token, so it shows the revocation at once.
	provider.RevokeOpaque(t, token)
	list(second, token).WantStatus(t, http.StatusUnauthorized)
	second.AwaitLog(t, "not active")

	unseen := provider.OpaqueToken(t, s.Write.URL, "clerk", "shop:pay")
	provider.Stop(t, os.Kill)
	list(second, unseen).WantStatus(t, http.StatusServiceUnavailable)
	second.AwaitLog(t, "token not checked")
	wantNoText(t, first.Output()+second.Output(), token, unseen, harness.BackendSecret)
}
