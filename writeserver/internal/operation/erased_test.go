package operation_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

func TestALateReplyDoesNotOutliveAnErasure(t *testing.T) {
	for _, settled := range []operation.Status{operation.Succeeded, operation.Failed} {
		for _, erased := range []bool{false, true} {
			onSite(t, func(s *site) {
				r, replies := s.start("a", nil), make(chan struct{})
				s.claims.deaf.Store(true)
				id, answered := r.begin(call{thing: "x"}, func(context.Context, string) operation.Outcome {
					<-replies
					// Only a result that the chain cannot hold whole is cached.
					return operation.Outcome{Status: operation.Succeeded, Result: value.Object{{Name: "text", Value: value.String(strings.Repeat("x", 9000))}}}
				})
				time.Sleep(2 * timeout)
				r.resolve(id, settled)
				s.chain.erased.Store(erased)
				close(replies)
				<-answered
				if reply, err := s.claims.Reply(s.Context(), id); err != nil || (len(reply) == 0) != erased {
					t.Errorf("settled as %s, erased: %t: Redis has %d bytes, %v", settled, erased, len(reply), err)
				}
			})
		}
	}
}
