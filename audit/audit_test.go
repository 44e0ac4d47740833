package audit_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
)

func ExampleVerify() {
	pem, err := os.ReadFile("testdata/v2/audit.pub")
	if err != nil {
		log.Fatal(err)
	}
	key, err := audit.ParsePublicKey(pem)
	if err != nil {
		log.Fatal(err)
	}
	export, err := os.Open("testdata/v2/pruned.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	defer export.Close()
	report, err := audit.Verify(export, audit.VerifyOptions{Keys: []ed25519.PublicKey{key}})
	fmt.Println(report.Records, "records after", report.PrunedSeq, err)
	// Output: 3 records after 5 <nil>
}

func TestAProgramReadsAndPrunesAChain(t *testing.T) {
	ctx := t.Context()
	public, private, _ := ed25519.GenerateKey(nil)
	trusted := audit.VerifyOptions{Keys: []ed25519.PublicKey{public}}
	c, err := audit.Open(ctx, audit.Options{Store: "sqlite:" + t.TempDir() + "/audit.db", SigningKey: private})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Verify(ctx, trusted); !errors.Is(err, audit.ErrEmpty) {
		t.Errorf("got %v, want %v", err, audit.ErrEmpty)
	}
	record := audit.Record{Event: audit.Outcome, Status: "failed", Caller: audit.Caller{Subject: "ana"}, Arguments: []byte(`{"id":7}`)}
	if _, err := (*chain.Chain)(c).Append(ctx, chain.Entry{Record: record}); err != nil {
		t.Fatal(err)
	}

	var found []string
	for r, err := range c.Search(ctx, audit.Filter{Caller: "ana"}) {
		found = append(found, fmt.Sprint(r.Caller.Subject, string(r.Arguments), err))
	}
	if got, want := strings.Join(found, "\n"), `ana{"id":7}<nil>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, err := c.CountOutcomes(ctx, audit.Filter{}, time.Hour); err != nil || len(got) != 1 || got[0].Counts["failed"] != 1 {
		t.Errorf("got %v and %v, want one failure", got, err)
	}
	if got, err := c.Prune(ctx, audit.PruneOptions{Verify: trusted, Before: time.Now().Add(time.Hour)}); err != nil || got.Records != 1 {
		t.Errorf("got %+v and %v, want one record removed", got, err)
	}
	var export strings.Builder
	if err := errors.Join(c.Ping(ctx), c.Export(ctx, &export)); err != nil {
		t.Fatal(err)
	}
	if got, err := audit.Verify(strings.NewReader(export.String()), trusted); err != nil || got.PrunedSeq != 1 {
		t.Errorf("got %+v and %v, want it pruned through 1", got, err)
	}
}
