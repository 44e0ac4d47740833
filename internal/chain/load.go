package chain

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Load fills the record's members for these parts, or for all if none is named,
// and checks their digests. It passes over a member that is set and a part that
// the record lacks, so it does nothing in format 1. An erased part stays empty.
//
// A guard must call it with the guard's context, to see its own batch.
func (c *Chain) Load(ctx context.Context, r *Record, parts ...Part) error {
	if len(parts) == 0 {
		parts = allParts[:]
	}
	if b, guarding := ctx.Value(batchKey{}).(*batch); guarding && b.tx.store == c.store {
		return r.load(parts, b.parts)
	}
	return r.load(parts, func(keys []partKey) ([]part, error) {
		return lookingUp(ctx, func(ctx context.Context) ([]part, error) { return c.store.parts(ctx, keys) })
	})
}

// LoadAll is Load for many records, in one query. It is for parts that are small, and not for a guard.
func (c *Chain) LoadAll(ctx context.Context, records []*Record, parts ...Part) error {
	wanted := map[partKey][]part{}
	for _, r := range records {
		for _, key := range partKeys(r.Parts, parts) {
			wanted[key] = nil
		}
	}
	if len(wanted) == 0 { // A store in format 1 may have no table of parts.
		return nil
	}
	found, err := lookingUp(ctx, func(ctx context.Context) ([]part, error) { return c.store.parts(ctx, sortedKeys(maps.Keys(wanted))) })
	for i, p := range found {
		wanted[p.partKey] = found[i : i+1]
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = records[i].load(parts, func(keys []partKey) (own []part, _ error) {
			for _, key := range keys {
				own = append(own, wanted[key]...)
			}
			return own, nil
		})
	}
	return err
}

func (r *Record) load(names []Part, fetch func([]partKey) ([]part, error)) error {
	keys := slices.DeleteFunc(partKeys(r.Parts, names), func(key partKey) bool {
		_, length := r.member(key.name)
		return length > 0
	})
	if len(keys) == 0 {
		return nil
	}
	parts, err := fetch(keys)
	for _, p := range parts {
		if err := p.check(r); err != nil {
			return unreadable(r.Seq, err)
		}
		if err := p.fill(r); err != nil {
			return unreadable(r.Seq, err)
		}
	}
	return err
}

// keyArray is the keys as the JSON that dialect.wantedParts takes.
func keyArray(keys []partKey) string {
	text := []byte{'['}
	for i, key := range keys {
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, `[%d,%q]`, key.seq, key.name)
	}
	return string(text) + "]"
}

// queryParts returns those of the parts that exist.
func (s *store) queryParts(ctx context.Context, q querier, keys []partKey) ([]part, error) {
	return queryAll(ctx, q, func(p *part) []any { return []any{&p.seq, &p.name, &p.salt, &p.value} },
		`SELECT p.seq, p.name, p.salt, p.value FROM `+s.wantedParts, keyArray(keys))
}

func (s *store) parts(ctx context.Context, keys []partKey) ([]part, error) {
	return read(ctx, s, func(ctx context.Context) ([]part, error) { return s.queryParts(ctx, s.readers, keys) })
}

// partSize is a part's length, which both databases know without reading it.
type partSize struct {
	partKey
	bytes int
}

const selectPartSizes = `SELECT p.seq, p.name, octet_length(p.value) FROM `

func (s *store) partSizes(ctx context.Context, query string, args ...any) ([]partSize, error) {
	return read(ctx, s, func(ctx context.Context) ([]partSize, error) {
		return queryAll(ctx, s.readers, func(p *partSize) []any { return []any{&p.seq, &p.name, &p.bytes} }, query, args...)
	})
}

// withParts gives each row those of the named parts that the store has.
func (s *store) withParts(ctx context.Context, rows iter.Seq2[row, error], names []Part) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		var page []row
		for r, err := range rows {
			if err == nil {
				page = append(page, r)
			}
			if err == nil && !r.endsPage {
				continue
			}
			if !s.yieldWithParts(ctx, page, names, yield) {
				return
			}
			if page = nil; err != nil {
				yield(row{}, err)
				return
			}
		}
		s.yieldWithParts(ctx, page, names, yield)
	}
}

// yieldWithParts asks for the parts' sizes first, and so holds about
// maxPageBytes of them at a time. Rows share the bytes of a shared part.
func (s *store) yieldWithParts(ctx context.Context, page []row, names []Part, yield func(row, error) bool) bool {
	wanted := make([][]partKey, len(page))
	for i, r := range page {
		wanted[i] = partKeys(refsOf(r.record), names)
	}
	sizes, err := s.sizesOf(ctx, slices.Concat(wanted...))
	for err == nil && len(page) > 0 {
		held, n := map[partKey]part{}, 0
		for size := 0; n < len(page) && size < maxPageBytes; n++ {
			for _, key := range wanted[n] {
				if _, counted := held[key]; !counted {
					held[key], size = part{}, size+sizes[key]
				}
			}
		}
		var parts []part
		if len(held) > 0 {
			if parts, err = s.parts(ctx, sortedKeys(maps.Keys(held))); err != nil {
				break
			}
		}
		for _, p := range parts {
			held[p.partKey] = p
		}
		for i, r := range page[:n] {
			for _, key := range wanted[i] {
				if p := held[key]; p.partKey == key {
					r.parts = append(r.parts, p)
				} else {
					r.lacksPart = true
				}
			}
			if !yield(r, nil) {
				return false
			}
		}
		page, wanted = page[n:], wanted[n:]
	}
	if err != nil {
		yield(row{}, err)
	}
	return err == nil
}

func (s *store) sizesOf(ctx context.Context, keys []partKey) (map[partKey]int, error) {
	// A store in format 1 may have no table of parts.
	if len(keys) == 0 {
		return nil, nil
	}
	found, err := s.partSizes(ctx, selectPartSizes+s.wantedParts, keyArray(slices.Compact(sortedKeys(slices.Values(keys)))))
	sizes := make(map[partKey]int, len(found))
	for _, p := range found {
		sizes[p.partKey] = p.bytes
	}
	return sizes, err
}

// sortedKeys is in the order of the table's index.
func sortedKeys(keys iter.Seq[partKey]) []partKey { return slices.SortedFunc(keys, partKey.compare) }

func (k partKey) compare(other partKey) int {
	return cmp.Or(cmp.Compare(k.seq, other.seq), cmp.Compare(k.name, other.name))
}
