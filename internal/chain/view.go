package chain

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
)

// View is the chain as a guard or a reader sees it. A guard's view includes
// the earlier records of its own batch. No view shows a pruned record.
//
// A record in format 2 comes with its refs, and without its parts' values: see [Chain.Load].
type View interface {
	// Marked returns the records that carry the mark, newest first. It fetches
	// them as the loop asks for them, and may be called inside its own loop.
	// An error is the last thing that it yields.
	Marked(ctx context.Context, mark string) iter.Seq2[Record, error]
	// Fetch fetches ahead, in one query, the newest record of each mark that is
	// not yet fetched. The view keeps them, up to about 4 MiB from one query.
	Fetch(ctx context.Context, marks ...string) error
	// IsNewest reports whether a record that the caller holds, known by its number and its
	// state, is the newest with a mark that was fetched. Then it need not be decoded again.
	IsNewest(mark string, seq int64, state []byte) bool
	// Next returns the record with the least mark that begins with prefix and is
	// greater than prefix+after, or nil. Each such mark must be on one record
	// only, and be at most 200 bytes of printable ASCII.
	Next(ctx context.Context, prefix, after string) (*Record, error)
}

// Newest returns the newest record that carries any of the marks, or nil.
func Newest(ctx context.Context, view View, marks ...string) (*Record, error) {
	var found *Record
	for _, mark := range marks {
		for record, err := range view.Marked(ctx, mark) {
			if err != nil {
				return nil, err
			}
			if found == nil || record.Seq > found.Seq {
				found = new(record)
			}
			break
		}
	}
	return found, nil
}

// View returns the chain as it is, without the lock. The newest record of each
// mark in reads is fetched now, in one query that concurrent views share; all
// else when it is asked for. A view with reads is a snapshot: it shows no record
// that is appended later.
func (c *Chain) View(ctx context.Context, reads ...string) (View, error) {
	s := c.store
	found, err := lookingUp(ctx, func(ctx context.Context) (lookup, error) { return s.lookUps.Do(ctx, reads) })
	if err != nil {
		return nil, err
	}
	v := &view{store: s, pruned: found.pruned().Seq, end: math.MaxInt64}
	if len(reads) > 0 {
		v.ahead, v.end = found.newest, found.head.seq+1
	}
	v.query = func(ctx context.Context, query string, args ...any) (page, error) {
		return lookingUp(ctx, func(ctx context.Context) (page, error) {
			return read(ctx, s, func(ctx context.Context) (page, error) {
				return readPage(ctx, s.readers, (*row).markFields, query, args...)
			})
		})
	}
	return v, nil
}

func (s *store) lookUpTogether(ctx context.Context, reads [][]string) (lookup, error) {
	found, err := read(ctx, s, func(ctx context.Context) (lookup, error) {
		return s.lookUp(ctx, s.readers, slices.Concat(reads...), head{})
	})
	if err == nil {
		s.known.learn(found, false)
	}
	return found, err
}

// view finds rows by index key: in the batch, then among those fetched ahead, then in the store.
type view struct {
	store *store
	// query returns rows of a mark, a number and a record.
	query func(ctx context.Context, query string, args ...any) (page, error)
	// The view shows the stored records between pruned and end. A prune deletes
	// in steps, and what it has yet to delete must not come and go.
	pruned, end int64
	// staged holds the rows of the batch so far, oldest first.
	staged map[string][]*row
	// pages, in a batch, spares a query to each further guard that goes back over the same mark.
	pages map[pageQuery]page
	// ahead holds the newest row of each key that the view began with, or nil
	// where there is none. Other views may share it.
	ahead map[string]*row

	mu sync.Mutex
	// fetched is like ahead, for Fetch.
	fetched map[string]*row
	// gaps holds the store's last answer to Next for each prefix, which spares
	// the other guards of a batch a query.
	gaps map[string]gap
}

// gap says that the store has no mark between from and next's, or none after from if next is nil.
type gap struct {
	from string
	next *row
}

func (v *view) Marked(ctx context.Context, mark string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		yieldRecords(v.rows(ctx, indexKey(mark)), yield)
	}
}

func (v *view) rows(ctx context.Context, key string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for _, r := range slices.Backward(v.staged[key]) {
			if !yield(*r, nil) {
				return
			}
		}
		before, limit := v.end, 1
		if r, fetched := v.newest(key); fetched {
			if r == nil || r.seq <= v.pruned || !yield(*r, nil) {
				return
			}
			before, limit = r.seq, pageGrowth
		}
		paged(before, limit, func(before int64, limit int) (page, error) {
			return v.older(ctx, pageQuery{key, before, limit})
		})(yield)
	}
}

const pagesKept = 8

type pageQuery struct {
	key    string
	before int64
	limit  int
}

func (v *view) older(ctx context.Context, q pageQuery) (page, error) {
	if p, kept := v.pages[q]; kept {
		return p, nil
	}
	p, err := v.query(ctx, selectMarked+`m.mark = $1 AND m.seq > $2 AND m.seq < $3 ORDER BY m.seq DESC LIMIT $4`, q.key, v.pruned, q.before, q.limit)
	if err == nil && v.pages != nil && len(v.pages) < pagesKept {
		v.pages[q] = p
	}
	return p, err
}

func (v *view) newest(key string) (r *row, fetched bool) {
	if r, fetched = v.ahead[key]; fetched {
		return r, true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	r, fetched = v.fetched[key]
	return r, fetched
}

func (v *view) IsNewest(mark string, seq int64, state []byte) bool {
	key := indexKey(mark)
	r, _ := v.newest(key)
	if staged := v.staged[key]; len(staged) > 0 {
		r = staged[len(staged)-1]
	}
	// A batch that failed leaves its numbers to other records.
	return r != nil && r.seq == seq && seq > v.pruned && len(state) > 0 && bytes.Contains(r.record, state)
}

func (v *view) Fetch(ctx context.Context, marks ...string) error {
	keys := slices.DeleteFunc(indexKeys(marks), func(key string) bool {
		_, fetched := v.newest(key)
		return fetched
	})
	if len(keys) == 0 {
		return nil
	}
	p, err := v.query(ctx, v.store.selectNewest("AND seq < $2"), jsonArray(keys), v.end)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.fetched == nil {
		v.fetched = map[string]*row{}
	}
	// A heavy page left rows unread, so it does not prove that a key has none.
	if !p.heavy {
		for _, key := range keys {
			v.fetched[key] = nil
		}
	}
	for _, r := range p.rows {
		v.fetched[r.mark] = &r
	}
	return nil
}

func (v *view) Next(ctx context.Context, prefix, after string) (*Record, error) {
	from := prefix + after
	if indexKey(from) != from {
		return nil, fmt.Errorf("the mark %.40q has no order, since the index holds only its digest", from)
	}
	next, err := v.nextStored(ctx, prefix, from)
	if err != nil {
		return nil, err
	}
	for key, rows := range v.staged {
		if key > from && strings.HasPrefix(key, prefix) && (next == nil || key < next.mark) {
			next = &row{columns: rows[0].columns, link: rows[0].link, mark: key}
		}
	}
	if next == nil {
		return nil, nil
	}
	record, err := next.decode()
	if err != nil {
		return nil, err
	}
	return &record, nil
}

func (v *view) nextStored(ctx context.Context, prefix, from string) (*row, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if g, known := v.gaps[prefix]; known && g.from <= from && (g.next == nil || from < g.next.mark) {
		return g.next, nil
	}
	// DEL comes after every printable character.
	p, err := v.query(ctx, selectMarked+`m.mark > $1 AND m.mark < $2 AND m.seq > $3 AND m.seq < $4 ORDER BY m.mark LIMIT 1`,
		from, prefix+"\x7f", v.pruned, v.end)
	if err != nil {
		return nil, err
	}
	g := gap{from: from}
	if len(p.rows) > 0 {
		g.next = &p.rows[0]
	}
	if v.gaps == nil {
		v.gaps = map[string]gap{}
	}
	v.gaps[prefix] = g
	return g.next, nil
}

// yieldRecords decodes each row anew, so that no two readers share a record.
func yieldRecords(rows iter.Seq2[row, error], yield func(Record, error) bool) {
	for r, err := range rows {
		var record Record
		if err == nil {
			record, err = r.decode()
		}
		if !yield(record, err) || err != nil {
			return
		}
	}
}
