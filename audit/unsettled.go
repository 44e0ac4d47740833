package audit

import "context"

// unsettledSpan is how many records one query searches.
const unsettledSpan = 20_000

// Unsettled searches a span of the records after afterSeq. It returns the
// operations that have an intent there but no outcome or decision, other than
// an unknown one, and the number of the span's last record. That is afterSeq
// once the head is reached. An operation may be settled in a later span.
func (c *Chain) Unsettled(ctx context.Context, afterSeq int64) (operationIDs []string, throughSeq int64, err error) {
	s := c.store
	last, err := s.lastSeq(ctx)
	if err != nil || last <= afterSeq {
		return nil, afterSeq, err
	}
	// Pruning may have left a long gap at the start.
	first, err := read(ctx, s, func(ctx context.Context) (int64, error) {
		return queryNumber(ctx, s.readers, `SELECT coalesce(min(seq), 1) FROM postern_audit`)
	})
	if err != nil {
		return nil, afterSeq, err
	}
	throughSeq = min(last, max(afterSeq, first-1)+unsettledSpan)
	operationIDs, err = read(ctx, s, func(ctx context.Context) ([]string, error) {
		return unsettledBetween(ctx, s.readers, afterSeq, throughSeq)
	})
	if err != nil {
		return nil, afterSeq, err
	}
	return operationIDs, throughSeq, nil
}

func unsettledBetween(ctx context.Context, q querier, afterSeq, throughSeq int64) ([]string, error) {
	rows, err := q.QueryContext(ctx, `
		SELECT operation_id FROM postern_audit WHERE seq > $1 AND seq <= $2 AND event = 'intent'
		EXCEPT
		SELECT operation_id FROM postern_audit WHERE seq > $1 AND seq <= $2 AND event IN ('outcome', 'resolved') AND status <> 'unknown'`,
		afterSeq, throughSeq)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}
