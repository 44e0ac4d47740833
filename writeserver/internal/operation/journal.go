package operation

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

// storeTimeout bounds each request to Redis or the chain.
const storeTimeout = 5 * time.Second

// Chain is the durable record. Append returns nil only for a record that is
// durable, and chain.ErrUncertain for one that may be. The caller retries.
// A View that is given reads is a snapshot. Its records come without their
// parts, which Load fetches.
type Chain interface {
	Append(ctx context.Context, entry chain.Entry) (chain.Record, error)
	View(ctx context.Context, reads ...string) (chain.View, error)
	Load(ctx context.Context, record *chain.Record, parts ...chain.Part) error
	LoadAll(ctx context.Context, records []*chain.Record, parts ...chain.Part) error
	Unsettled(ctx context.Context, afterSeq int64) (operationIDs []string, throughSeq int64, err error)
}

// Options configures a Journal. Every field but Tool, NoticeMark, Notify and Now is required.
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
	// Tool returns a tool of the current catalog, or nil.
	Tool func(name string) *catalog.Tool
	// NoticeMark is put on each record that owes a notice. Notify is then told of it, and must not block.
	NoticeMark string
	Notify     func(Notice)
	Logger     *slog.Logger
	// Now is the replica's clock, which the Chain stamps its records with too. Nil means time.Now.
	Now func() time.Time
}

// Journal records one replica's operations, and finds those of all replicas.
type Journal struct {
	chain   Chain
	claims  Claims
	secrets keyring.Ring
	lease   time.Duration
	wait    time.Duration
	keyTTL  time.Duration
	tool    func(string) *catalog.Tool
	notices notices
	log     *slog.Logger
	now     func() time.Time

	woken  chan struct{}
	loops  loops
	watch  watch
	pauses pause.Checker
	// pastFormat1 is set once no record of format 1 can bear on a call.
	pastFormat1 atomic.Bool
	lastIntent  atomic.Pointer[stamped]

	// serving ends when Close is called, and stops recovery.
	serving     context.Context
	stopServing context.CancelFunc
	// life ends when Close stops waiting for the work in pending.
	life    context.Context
	stop    context.CancelFunc
	pending sync.WaitGroup
}

// NewJournal returns a Journal, which must be closed.
func NewJournal(o Options) *Journal {
	j := &Journal{
		chain: o.Chain, claims: o.Claims, secrets: o.Secrets,
		lease: o.Lease, wait: o.Wait, keyTTL: o.KeyTTL, notices: notices{o.NoticeMark, o.Notify}, log: o.Logger, now: o.Now,
	}
	if j.now == nil {
		j.now = time.Now
	}
	if j.tool = o.Tool; j.tool == nil {
		j.tool = func(string) *catalog.Tool { return nil }
	}
	j.watch.swept, j.watch.unadopted = make(chan struct{}), map[string][]string{}
	j.woken = make(chan struct{}, 1)
	j.life, j.stop = context.WithCancel(context.Background())
	j.serving, j.stopServing = context.WithCancel(j.life)
	return j
}

// Close tries, until ctx ends, to record the outcomes and counts that the
// chain has not yet taken. No call may be in flight.
func (j *Journal) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, j.stop)()
	j.stopServing()
	j.recordCounts(true)
	j.pending.Wait()
	j.stop()
}

// storeContext is for work that must go on when its caller has left. The span may be nil.
func (j *Journal) storeContext(within trace.Span) (context.Context, context.CancelFunc) {
	return context.WithTimeout(trace.ContextWithSpan(j.life, within), storeTimeout)
}
