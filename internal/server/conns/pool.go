// Package conns bounds a server's connections, and the memory that they hold before
// they show a token. At the bound it closes strangers first, so a flood of them
// can neither kill the server nor keep callers out.
package conns

import (
	"cmp"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// MaxHeaderBytes is the most that a server of a pool may allow a request's headers.
const MaxHeaderBytes = 64 << 10

const (
	maxOpen = 2048
	many    = maxOpen / 4
	// grace is how long a stranger has to show a token while others wait for its place.
	grace = 500 * time.Millisecond
	// linger covers the sending of a reply, which net/http does after the handler has returned.
	linger = 100 * time.Millisecond
	// maxHeld bounds an estimate: net/http needs up to heldPerByte for each byte of headers,
	// and heldPerStream for a request over HTTP/2, whose headers are compressed. It also
	// takes in such requests' bodies before a handler asks, up to a window for each connection.
	maxHeld       = 96 << 20
	heldPerByte   = 16
	heldPerStream = 64 << 10
	window        = 1 << 20
)

// Pool is the connections of all of a server's listeners.
type Pool struct {
	log     *slog.Logger
	warning rate.Sometimes
	held    atomic.Int64

	mu   sync.Mutex
	open []*Conn // oldest first
}

// NewPool returns an empty pool.
func NewPool(log *slog.Logger) *Pool {
	return &Pool{log: log, warning: rate.Sometimes{Interval: time.Minute}}
}

// Listener returns one whose connections join the pool. Their server must be given to [Track].
func (p *Pool) Listener(l *net.TCPListener) net.Listener { return listener{l, p} }

type listener struct {
	*net.TCPListener
	pool *Pool
}

// Accept waits for a place, which leaves later connections in the kernel's queue.
func (l listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &Conn{TCPConn: tcp, pool: l.pool}
	for !l.pool.add(c) {
		if spare := l.pool.spare(); spare != nil {
			l.pool.evict(spare, "too many connections")
		} else {
			time.Sleep(grace / 50)
		}
	}
	return c, nil
}

func (p *Pool) add(c *Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= maxOpen {
		return false
	}
	c.since, p.open = time.Now(), append(p.open, c)
	return true
}

func (p *Pool) remove(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.open, c); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
	}
}

// spare picks the oldest stranger that has had its grace and that the server is not working for.
// One that it is, such as a probe or a sign-in, goes only if there are many like it. A caller's
// connection goes only if strangers are few, and never while the server works for it.
func (p *Pool) spare() *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	var oldestServed, oldestIdle, oldestAnswered *Conn
	now, fresh, served := time.Now(), 0, 0
	for _, c := range p.open {
		known, working := c.known.Load(), c.working.Load() > 0
		idle := !working && now.Sub(c.since)-time.Duration(c.rested.Load()) >= linger
		switch {
		case now.Sub(c.since) < grace:
			if !known {
				fresh++
			}
		case !known && idle:
			return c
		case !known:
			oldestServed, served = cmp.Or(oldestServed, c), served+1
		case idle:
			oldestIdle = cmp.Or(oldestIdle, c)
		case !working:
			oldestAnswered = cmp.Or(oldestAnswered, c)
		}
	}
	switch {
	case served >= many:
		return oldestServed
	case fresh >= many:
		return nil
	default:
		return cmp.Or(oldestIdle, oldestAnswered, oldestServed)
	}
}

// shed closes the connection that holds most.
func (p *Pool) shed() {
	p.mu.Lock()
	var largest *Conn
	if len(p.open) > 0 {
		largest = slices.MaxFunc(p.open, func(a, b *Conn) int { return cmp.Compare(a.held.Load(), b.held.Load()) })
	}
	p.mu.Unlock()
	if largest != nil {
		p.evict(largest, "requests without a token hold too much memory")
	}
}

func (p *Pool) evict(c *Conn, reason string) {
	p.warning.Do(func() {
		p.log.Warn("closing connections to make room", "reason", reason, "one_from", c.RemoteAddr().String())
	})
	_ = c.Close()
}
