package ratelimit

// Counts names the limiters of one catalog, so that those of the next can go on
// from what was spent. It is for the one goroutine that builds a server.
type Counts struct {
	own, earlier map[string]*buckets
}

// Limiter returns a Limiter that shares its buckets with each earlier one of
// that name, whatever its rate. Nil Counts remember nothing.
func (c *Counts) Limiter(name string, r Rate) *Limiter {
	l := New(r)
	if c == nil {
		return l
	}
	if shared := c.earlier[name]; shared != nil {
		l.buckets = shared
	}
	c.own[name] = l.buckets
	return l
}

// Next returns the Counts of the next catalog, or of the first if c is nil. A
// limiter that c no longer has is remembered until its buckets are full again.
func (c *Counts) Next() *Counts {
	next := &Counts{own: map[string]*buckets{}, earlier: map[string]*buckets{}}
	if c == nil {
		return next
	}
	for name, b := range c.earlier {
		if c.own[name] == nil && !b.full() {
			next.earlier[name] = b
		}
	}
	for name, b := range c.own {
		next.earlier[name] = b
	}
	return next
}

func (b *buckets) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bucket := range b.byKey.Values() {
		if bucket.Tokens() < float64(bucket.Burst()) {
			return false
		}
	}
	return true
}
