package backend

import "sync"

// Pools lets the catalogs of one server share a database's connections, so that
// a reload opens no more of them. The zero Pools is ready, and a nil one shares nothing.
type Pools struct {
	mu   sync.Mutex
	held map[string]*heldPool
}

type heldPool struct {
	Driver
	holders int
}

// Hold returns the pool of that key, which it opens if no one holds it.
func (p *Pools) Hold(key string, open func() Driver) Driver {
	if p == nil {
		return open()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == nil {
		p.held = map[string]*heldPool{}
	}
	if p.held[key] == nil {
		p.held[key] = &heldPool{Driver: open()}
	}
	p.held[key].holders++
	return p.held[key].Driver
}

// LetGo ends one Hold, and reports whether it was the last, so that the pool must be closed.
func (p *Pools) LetGo(key string) (last bool) {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[key].holders--
	if last = p.held[key].holders == 0; last {
		delete(p.held, key)
	}
	return last
}
