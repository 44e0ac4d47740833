package demo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/wait"

	"github.com/postern-mcp/postern/audit"
)

func (t *tour) verifiedChain(ctx context.Context) error {
	chain, err := audit.Open(ctx, audit.Options{Store: t.stack.State.Store()})
	if err != nil {
		return err
	}
	defer chain.Close()
	records, err := t.awaitRecords(ctx, chain)
	if err != nil {
		return err
	}
	for _, r := range records {
		t.Line("%8d %s", r.Seq, strings.TrimSpace(fmt.Sprintf("%-8s  %s  %s", r.Event, r.Tool, cmp.Or(r.Code, r.Status))))
	}

	trust, err := trustKey(t.stack.AuditKey)
	if err != nil {
		return err
	}
	var export bytes.Buffer
	if err := chain.Export(ctx, &export); err != nil {
		return err
	}
	report, err := audit.Verify(bytes.NewReader(export.Bytes()), trust)
	if err != nil {
		return err
	}
	if err := t.check(report.HeadSeq >= records[len(records)-1].Seq, "An export of all %d records verifies with the public key alone.", report.Records); err != nil {
		return err
	}

	forged := bytes.Replace(export.Bytes(), []byte(t.reference), []byte("TR-FORGED"), 1)
	_, err = audit.Verify(bytes.NewReader(forged), trust)
	bad, caught := errors.AsType[*audit.VerifyError](err)
	if !caught {
		return errors.Join(errors.New("an edited export was not refused"), err)
	}
	return t.check(bad.Seq >= records[0].Seq, "With the payment's reference edited, it fails at record %d.", bad.Seq)
}

// awaitRecords returns the records of the tour's calls. Those of refusals and
// replays may be appended a moment after their answers.
func (t *tour) awaitRecords(ctx context.Context, chain *audit.Chain) ([]audit.Record, error) {
	want := []audit.Event{audit.Intent, audit.Outcome, audit.Refused, audit.Refused, audit.Replayed}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		var records []audit.Record
		var events []audit.Event
		for r, err := range chain.Search(ctx, audit.Filter{Tool: recordPayment, Since: t.started, OldestFirst: true}) {
			if err != nil {
				return nil, err
			}
			records, events = append(records, r), append(events, r.Event)
		}
		if slices.Sort(events); slices.Equal(events, want) {
			return records, nil
		}
		if !wait.For(ctx, 20*time.Millisecond) {
			return nil, fmt.Errorf("the chain has the records %v, not %v: %w", events, want, ctx.Err())
		}
	}
}

func trustKey(path string) (audit.VerifyOptions, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return audit.VerifyOptions{}, err
	}
	key, err := audit.ParsePublicKey(text)
	return audit.VerifyOptions{Keys: []ed25519.PublicKey{key}}, err
}
