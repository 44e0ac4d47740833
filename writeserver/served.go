package writeserver

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/wait"
)

// catalogMark is on the record that a replica leaves when it begins to serve a catalog.
const catalogMark = "catalog"

// served is the state of such a record.
type served struct {
	Version  int      `json:"v"`
	Digest   string   `json:"digest"`
	Services []string `json:"services,omitempty"`
	// Notices is the mark of the replica's webhook, for whoever has news and no catalog.
	Notices string `json:"notices,omitzero"`
}

// catalogLog records each catalog that a replica serves, in order. It must be closed.
type catalogLog struct {
	chain *chain.Chain
	log   *slog.Logger

	life     context.Context
	stop     context.CancelFunc
	retrying sync.WaitGroup

	mu   sync.Mutex
	owed []chain.Record
}

func newCatalogLog(store *chain.Chain, log *slog.Logger) *catalogLog {
	l := &catalogLog{chain: store, log: log}
	l.life, l.stop = context.WithCancel(context.Background())
	return l
}

// record goes on in the background if the chain is down, since that must stop no start and no reload.
func (l *catalogLog) record(ctx context.Context, status string, s served) {
	s.Version = 1
	state, _ := json.Marshal(s) // Names and digests always encode.
	l.mu.Lock()
	l.owed = append(l.owed, chain.Record{Event: chain.Catalog, Status: status, State: state, Marks: []string{catalogMark}})
	isFirst := len(l.owed) == 1
	l.mu.Unlock()
	if isFirst && !l.flush(ctx) {
		l.log.Info("the catalog's digest is recorded once the audit store takes it", "digest", s.Digest)
		l.retrying.Go(func() {
			for done := false; !done && wait.For(l.life, time.Second); {
				done = l.flush(l.life)
			}
		})
	}
}

// flush is for one goroutine at a time. Something must be owed.
func (l *catalogLog) flush(ctx context.Context) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, storeGrace)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.owed) > 0 {
		next := l.owed[0]
		l.mu.Unlock()
		_, err := l.chain.Append(ctx, chain.Entry{Record: next})
		if l.mu.Lock(); err != nil {
			return false
		}
		l.owed = l.owed[1:]
	}
	return true
}

func (l *catalogLog) close() {
	if l != nil {
		l.stop()
		l.retrying.Wait()
	}
}

func (s *Server) recordCatalog(ctx context.Context, status string, g *generation) {
	s.catalogs.record(ctx, status, served{Digest: g.catalog.Digest, Services: s.options.Services, Notices: s.stores.notices.Mark()})
}

// noticeMarks returns own, and the marks of the webhooks that servers have lately recorded.
// It returns no error, since a pause must not fail for its notice.
func noticeMarks(ctx context.Context, store *chain.Chain, own string) []string {
	const lately = 100
	marks, read := []string{own}, 0
	view, err := store.View(ctx, catalogMark)
	if err != nil {
		return marks
	}
	for record, err := range view.Marked(ctx, catalogMark) {
		var s served
		if read++; err != nil || read > lately {
			break
		}
		if json.Unmarshal(record.State, &s) == nil && !slices.Contains(marks, s.Notices) {
			marks = append(marks, s.Notices)
		}
	}
	return marks
}
