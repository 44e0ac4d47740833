package reload

import "sync/atomic"

// retiredBit lies in the same word as the count of users, so that nobody can
// join a generation between its retirement and the sight of its last user.
const retiredBit = 1 << 62

// held is a generation and its users.
type held[G Generation] struct {
	generation G
	users      atomic.Int64
	// idle gets a value once the generation is retired and has no user.
	idle chan struct{}
}

// run reports false if the generation is retired.
func (h *held[G]) run(f func(G)) bool {
	defer h.add(-1)
	if h.users.Add(1) >= retiredBit {
		return false
	}
	f(h.generation)
	return true
}

func (h *held[G]) add(n int64) {
	if h.users.Add(n) == retiredBit {
		select {
		case h.idle <- struct{}{}:
		default:
		}
	}
}
