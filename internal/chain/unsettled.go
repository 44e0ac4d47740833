package chain

import (
	"context"
	"strings"
)

// Unsettled searches a span of the records after afterSeq. It returns the operations
// whose last record there leaves them open, and the number
// of the span's last record. That is afterSeq once the head is reached.
func (c *Chain) Unsettled(ctx context.Context, afterSeq int64) (operationIDs []string, throughSeq int64, err error) {
	s := c.store
	e, err := s.extent(ctx)
	if err != nil || e.last <= afterSeq {
		return nil, afterSeq, err
	}
	// Pruning may have left a long gap at the start.
	throughSeq = min(e.last, max(afterSeq, e.first-1)+spanLength)
	operationIDs, err = read(ctx, s, func(ctx context.Context) ([]string, error) {
		return unsettledBetween(ctx, s.readers, afterSeq, throughSeq)
	})
	if err != nil {
		return nil, afterSeq, err
	}
	return operationIDs, throughSeq, nil
}

func unsettledBetween(ctx context.Context, q querier, afterSeq, throughSeq int64) ([]string, error) {
	return queryAll(ctx, q, func(id *string) []any { return []any{id} }, `
		SELECT operation_id FROM postern_audit WHERE seq > $1 AND seq <= $2 AND event IN ('intent', 'outcome', 'resolved', 'undo')
		GROUP BY operation_id HAVING max(seq) = max(CASE WHEN event = 'intent' OR status NOT IN ('`+strings.Join(closedStatuses, "', '")+`') THEN seq END)`,
		afterSeq, throughSeq)
}
