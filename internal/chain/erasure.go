package chain

import (
	"context"
	"iter"
	"math/bits"
)

// erased returns the parts that the record lets be missing. Those of later
// records do not count, so that no erasure is a licence for the future.
func (r Record) erased() iter.Seq[partKey] {
	return func(yield func(partKey) bool) {
		if r.Event != Erasure && r.Event != Checkpoint {
			return
		}
		for name, seqs := range r.Erased {
			for _, seq := range seqs {
				if seq > 0 && seq < r.Seq && !yield(partKey{seq, name}) {
					return
				}
			}
		}
	}
}

// partSet has a bit for each part, so that it stays small beside a chain that
// has lost them all. A key stands for a part of 64 records in a row.
type partSet map[partKey]uint64

func (k partKey) bit() (block partKey, mask uint64) {
	return partKey{k.seq &^ 63, k.name}, 1 << (k.seq & 63)
}

func (s partSet) add(key partKey) {
	block, mask := key.bit()
	s[block] |= mask
}

func (s partSet) has(key partKey) bool {
	block, mask := key.bit()
	return s[block]&mask != 0
}

// without returns the parts that are not in other, in no order.
func (s partSet) without(other partSet) iter.Seq[partKey] {
	return func(yield func(partKey) bool) {
		for block, mask := range s {
			for mask &^= other[block]; mask != 0; mask &= mask - 1 {
				if !yield(partKey{block.seq + int64(bits.TrailingZeros64(mask)), block.name}) {
					return
				}
			}
		}
	}
}

// readAll calls visit with the chain's extent, and the number that its rows
// come after. If an erasure is appended meanwhile, it goes on to the new head,
// since that erasure may account for parts that visit found missing.
func (s *store) readAll(ctx context.Context, visit func(after int64, e extent) error) error {
	e, err := s.extent(ctx)
	for after := int64(beforeAll); err == nil; {
		if err := visit(after, e); err != nil {
			return err
		}
		after, e.first = e.last, e.last+1
		e.last, err = read(ctx, s, func(ctx context.Context) (int64, error) {
			return queryNumber(ctx, s.readers, `SELECT CASE WHEN EXISTS (SELECT 1 FROM postern_audit WHERE seq > $1 AND event = 'erasure')
				THEN (`+selectLastSeq+`) ELSE 0 END`, after)
		})
		if e.last == 0 {
			break
		}
	}
	return err
}
