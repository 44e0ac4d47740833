//go:build bench

package bench

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/chain"
)

// fillChain appends an even number of records to a deployment's chain, under its
// key: the intent and the success of one payment after another, as a write server words them.
// The customers take turns, so that each one's records lie far apart.
func fillChain(t *testing.T, d *harness.Deployment, records int) {
	// Twice what a batch takes, so that each is full.
	const appenders = 512
	pem, err := os.ReadFile(filepath.Join(d.Dir, "keys", "audit.pem"))
	harness.Must(t, err)
	key, err := chain.ParsePrivateKey(pem)
	harness.Must(t, err)
	c, err := chain.Open(t.Context(), chain.Options{Store: d.Audit.AuditStore(), SigningKey: key})
	harness.Must(t, err)

	began, failures := time.Now(), make([]error, appenders)
	var payments atomic.Int64
	var running sync.WaitGroup
	for i := range appenders {
		running.Go(func() {
			for n := payments.Add(1); n <= int64(records/2) && failures[i] == nil; n = payments.Add(1) {
				failures[i] = appendOperation(t.Context(), c, n)
			}
		})
	}
	running.Wait()
	harness.Must(t, errors.Join(append(failures, c.Close())...))
	t.Logf("appended %d records in %s", records, time.Since(began).Round(time.Second))
}

func appendOperation(ctx context.Context, c *chain.Chain, n int64) error {
	id, fingerprint, lock := "op_"+strings.ToLower(rand.Text()), randomHex(20), randomHex(20)
	clerk, now := fmt.Sprint("clerk-", n%callers), time.Now().UTC()
	total := fmt.Sprintf("total:%.20x", sha256.Sum256(fmt.Append(nil, n%chainCustomers)))
	record := chain.Record{
		Event: chain.Intent, Status: "running", OperationID: id,
		Tool: "billing_record_payment", ToolDigest: "sha256:" + strings.Repeat("5e", 32), Credential: "cashier",
		Caller:    chain.Caller{Issuer: "https://login.example.com", Subject: clerk, Email: clerk + "@example.com", Client: "agent"},
		Arguments: fmt.Appendf(nil, `{"invoice_id":%d,"cents":%d,"note":"an earlier payment"}`, n, 100+n%9000),
		About:     fmt.Appendf(nil, `{"customer":%d}`, n%chainCustomers),
		TraceID:   randomHex(16), Reference: randomHex(8),
		State: fmt.Appendf(nil, `{"v":2,"secret":"000000000000","fingerprints":[%q],"locks":[%q],"scope":"billing:record_payment","began":%q,"deadline":%q,"keep_seconds":86401}`,
			fingerprint, lock, now.Format(time.RFC3339Nano), now.Add(time.Minute).Format(time.RFC3339Nano)),
		Marks: []string{"op:" + id, "secrets", "call:" + fingerprint, "key:" + randomHex(20), "lock:" + lock, total},
	}
	record, err := c.Append(ctx, chain.Entry{Record: record})
	if err != nil {
		return err
	}
	record.Event, record.Status, record.Result = chain.Outcome, "succeeded", fmt.Appendf(nil, `{"id":%d,"invoice_id":%[1]d}`, n)
	record.Marks = []string{"op:" + id, "lock:" + lock, "done:" + fingerprint}
	_, err = c.Append(ctx, chain.Entry{Record: record})
	return err
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // It never fails.
	return hex.EncodeToString(random)
}
