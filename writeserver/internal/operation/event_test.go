package operation

import (
	"bytes"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/internal/value"
)

// Whatever the table gains, no event may let an effect be sent twice or hide one that happened.
func TestNoTransitionReopensAnOperation(t *testing.T) {
	for source, table := range transitions {
		if source.movesTask() {
			continue // These begin another attempt. TestATaskKeepsItsOrder holds them to theirs.
		}
		for from, next := range table {
			for _, to := range next {
				reopens := to == Running || (to == Unknown && !from.open())
				actsUnrecorded := from == unrecorded && to != NotExecuted
				guessesFailure := to.hadNoEffect() && from != unrecorded && !slices.Contains([]int{int(byOwner), int(byEvidence), int(byOperator)}, int(source))
				if reopens || actsUnrecorded || guessesFailure {
					t.Errorf("source %d leads from %q to %q", source, from, to)
				}
			}
		}
	}
}

func FuzzCommand(f *testing.F) {
	f.Add(`{"v":1,"arguments":{"cents":12.50},"proof":{"id":1},"issuer":"i","subject":"s","claims":{"a":1}}`)
	f.Add(`{"v":2,"tool":"t","arguments":{"a":9007199254740993},"sent":{"a":"9007199254740993"},"issuer":"i","subject":"s","groups":["g"],"key":"k"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Command
		if first.UnmarshalJSON([]byte(text)) != nil {
			return
		}
		stored, err := first.MarshalJSON()
		if err == nil {
			err = second.UnmarshalJSON(stored)
		}
		if again, _ := second.MarshalJSON(); err != nil || !value.Equal(first.Arguments, second.Arguments) || (first.Arguments != nil && !bytes.Equal(stored, again)) {
			t.Errorf("%s was stored as %s and then as %s, %v", text, stored, again, err)
		}
	})
}
