// Package audit reads, exports, verifies and prunes the write server's audit
// chain: signed, hash-linked records in PostgreSQL or SQLite. Verifying needs
// only the public key, in the store or in an export.
package audit

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// Chain is a handle on a stored chain. It is safe for concurrent use.
type Chain chain.Chain

// Options says where a chain is kept. Only pruning needs its SigningKey.
type Options = chain.Options

// Open checks the options and does not connect, so a store that is down is no
// error here. With a signing key, first use creates the tables that are missing.
func Open(ctx context.Context, options Options) (*Chain, error) {
	c, err := chain.Open(ctx, options)
	return (*Chain)(c), err
}

// DDL returns the SQL that creates the chain's tables, for "postgres" or
// "sqlite". It is safe to run again.
func DDL(dialect string) (string, error) { return chain.DDL(dialect) }

// Ping reports whether the store answers, has its tables and ends in a record
// that this build can read. With a signing key, it also checks that the login may write.
func (c *Chain) Ping(ctx context.Context) error { return (*chain.Chain)(c).Ping(ctx) }

// Close closes the connections.
func (c *Chain) Close() error { return (*chain.Chain)(c).Close() }

// Filter selects records. A field at its zero value selects all.
type Filter = chain.Filter

// About is one entry of a record's `about`, such as the customer 42.
type About = chain.About

// Search returns the records that the filter selects, as far as the head at the
// time when the loop starts. It takes no lock, fetches records as the loop asks
// for them, and does not verify them. An error is the last thing that it yields.
func (c *Chain) Search(ctx context.Context, filter Filter) iter.Seq2[Record, error] {
	return (*chain.Chain)(c).Search(ctx, filter)
}

// Bucket counts the outcomes in a stretch of time, by status.
type Bucket = chain.Bucket

// CountOutcomes counts the [Outcome] and [Resolved] records that the filter
// selects, whatever its order and limit. With Current, that is one for each
// write that has ended. Buckets begin at multiples of width
// since the Unix epoch, come oldest first, and are left out where they would be empty.
func (c *Chain) CountOutcomes(ctx context.Context, filter Filter, width time.Duration) ([]Bucket, error) {
	return (*chain.Chain)(c).CountOutcomes(ctx, filter, width)
}

// Export writes the chain as JSON Lines, as far as its present head. It does
// not verify, so a damaged chain can be exported as evidence. It fails if a
// prune removes records that it has yet to write.
func (c *Chain) Export(ctx context.Context, w io.Writer) error {
	return (*chain.Chain)(c).Export(ctx, w)
}

// PruneOptions says what may be removed.
type PruneOptions = chain.PruneOptions

// PruneReport says what a prune removed, or in a dry run would remove, and why no more can go.
type PruneReport = chain.PruneReport

// Prune verifies the chain, appends a [Checkpoint] that names the cut, and
// removes the records up to it. It needs the signing key, and a login that may
// DELETE. It may be interrupted and run again while write servers work.
func (c *Chain) Prune(ctx context.Context, options PruneOptions) (PruneReport, error) {
	return (*chain.Chain)(c).Prune(ctx, options)
}
