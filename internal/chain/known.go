package chain

import "sync"

// mostKnown bounds the keys in memory. A write's own are needed for as long as it runs.
const mostKnown = 1 << 13

// known spares a batch its look-up while no other replica appends. It has the newest row of each key that
// was looked up or written since the record numbered since, and holds only while head is the store's own.
type known struct {
	mu        sync.Mutex
	head      head
	headStart []byte
	since     int64
	newest    map[string]*row
}

// lookUp answers for the store, whose lock is held, if it can.
func (k *known) lookUp(actual head, keys []string) (_ lookup, answered bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.newest == nil || actual != k.head {
		return lookup{}, false
	}
	found := lookup{head: k.head, headStart: k.headStart, holds: true, newest: make(map[string]*row, len(keys))}
	for _, key := range keys {
		if found.newest[key], answered = k.newest[key]; !answered {
			return lookup{}, false
		}
	}
	return found, true
}

// learn takes what a look-up found, if every record since then is one that it was told of.
func (k *known) learn(found lookup, locked bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if locked && (k.newest == nil || found.head != k.head) {
		k.head, k.headStart, k.since, k.newest = found.head, found.headStart, found.head.seq, map[string]*row{}
	}
	if k.newest == nil || found.head.seq < k.since || len(k.newest) >= mostKnown {
		return
	}
	for key, r := range found.newest {
		// One that is there already is no older. One past the head may yet be lost in a failover.
		if _, has := k.newest[key]; !has && (r == nil || r.seq <= k.head.seq) {
			k.newest[key] = r
		}
	}
}

// appended takes a batch that is durable.
func (k *known) appended(rows []row) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.newest) >= mostKnown {
		k.since = k.head.seq
		clear(k.newest)
	}
	for _, r := range rows {
		bare := r.bare()
		for _, key := range r.keys {
			k.newest[key] = bare
		}
		k.head, k.headStart = r.head(), r.record
	}
}
