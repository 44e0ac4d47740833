package operation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/trace"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

// storeTimeout bounds each request to Redis or the chain.
const storeTimeout = 5 * time.Second

// Chain is the durable record. Append returns nil only for a record that is
// durable, and audit.ErrUncertain for one that may be. The caller retries.
// A View that is given reads is a snapshot.
type Chain interface {
	Append(ctx context.Context, entry audit.Entry) (audit.Record, error)
	View(ctx context.Context, reads ...string) (audit.View, error)
	Unsettled(ctx context.Context, afterSeq int64) (operationIDs []string, throughSeq int64, err error)
}

// Options configures a Keeper. Every field but Notify is required.
type Options struct {
	Chain   Chain
	Claims  Claims
	Secrets keyring.Ring
	// Lease is how long a silent owner's operation stays running.
	Lease time.Duration
	// Wait is how long a call waits for another.
	Wait time.Duration
	// KeyTTL is how long an idempotency key is remembered.
	KeyTTL time.Duration
	// Notify must not block.
	Notify func(Notice)
	Logger *slog.Logger
}

// Keeper runs one replica's operations.
type Keeper struct {
	chain   Chain
	claims  Claims
	secrets keyring.Ring
	lease   time.Duration
	wait    time.Duration
	keyTTL  time.Duration
	notify  func(Notice)
	log     *slog.Logger

	refusals refusalCounts
	watch    watch
	ledgers  *lru.Cache[ledgerKey, ledger]

	// serving ends when Close is called, and stops recovery.
	serving     context.Context
	stopServing context.CancelFunc
	// life ends when Close stops waiting for the work in pending.
	life    context.Context
	stop    context.CancelFunc
	pending sync.WaitGroup
}

// NewKeeper returns a Keeper, which must be closed.
func NewKeeper(o Options) *Keeper {
	k := &Keeper{
		chain: o.Chain, claims: o.Claims, secrets: o.Secrets,
		lease: o.Lease, wait: o.Wait, keyTTL: o.KeyTTL, notify: o.Notify, log: o.Logger,
	}
	k.ledgers, _ = lru.New[ledgerKey, ledger](ledgersKept) // The only error is a size below one.
	k.life, k.stop = context.WithCancel(context.Background())
	k.serving, k.stopServing = context.WithCancel(k.life)
	return k
}

// Close tries, until ctx ends, to record the outcomes and refusals that the
// chain has not yet taken. No call may be in flight.
func (k *Keeper) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, k.stop)()
	k.stopServing()
	k.flushRefusals(true)
	k.pending.Wait()
	k.stop()
}

// storeContext is for work that must go on when its caller has left. The span may be nil.
func (k *Keeper) storeContext(within trace.Span) (context.Context, context.CancelFunc) {
	return context.WithTimeout(trace.ContextWithSpan(k.life, within), storeTimeout)
}
