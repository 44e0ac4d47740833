package mcp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

const (
	// mostCallers bounds the connections of a credential that acts for each caller.
	mostCallers = 1000
	// connectTimeout is long because a child may install itself first. No call
	// waits past its own deadline.
	connectTimeout = time.Minute
	taskTimeout    = 5 * time.Second

	shortestBackoff = 100 * time.Millisecond
	longestBackoff  = 5 * time.Second
	// calm is the time without an attempt after which the backoff starts over.
	calm = 30 * time.Second
)

var errClosed = errors.New("the client is closed")

// pool holds one connection, or one for each caller if the credential acts for them.
type pool struct {
	dialer  dialer
	now     func() time.Time
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	// mu guards slots, and each one's users and retired.
	mu    sync.Mutex
	slots *simplelru.LRU[string, *slot]
}

// slot is one attempt to connect, shared by all the calls that wait for it, and
// then the connection that it made.
type slot struct {
	// streak counts the attempts that came shortly before this one.
	streak int

	// ready is closed once the next three fields are set.
	ready      chan struct{}
	connection *connection
	err        error
	settled    time.Time

	// A retired slot takes no new call, and closes when its last one is done.
	users   int
	retired bool
	unused  chan struct{}
}

func newPool(d dialer, now func() time.Time) *pool {
	p := &pool{dialer: d, now: now}
	p.life, p.end = context.WithCancel(context.Background())
	// The only error is a size below 1.
	p.slots, _ = simplelru.NewLRU(mostCallers, func(_ string, s *slot) { s.retire() })
	return p
}

// acquire waits for the caller's connection, which must be released.
func (p *pool) acquire(ctx context.Context, caller tool.Caller) (*slot, error) {
	s, err := p.join(caller)
	if err != nil {
		return nil, err
	}
	select {
	case <-s.ready:
		err = s.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		p.release(s)
		return nil, err
	}
	return s, nil
}

func (p *pool) join(caller tool.Caller) (*slot, error) {
	var key string
	if p.dialer.perCaller() {
		key = caller.Principal()
	} else {
		caller = tool.Caller{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, errClosed
	}
	s, found := p.slots.Get(key)
	if found && s.lackedAccount() {
		s, found = nil, false
	}
	if !found || s.spent(p.now()) {
		s = p.start(s, caller)
		p.slots.Add(key, s)
	}
	s.users++
	return s, nil
}

// start makes the attempt that follows previous, which may be nil.
func (p *pool) start(previous *slot, caller tool.Caller) *slot {
	s := &slot{ready: make(chan struct{}), unused: make(chan struct{})}
	var delay time.Duration
	if previous != nil {
		if since := p.now().Sub(previous.settled); since < calm {
			s.streak, delay = previous.streak+1, backoff(previous.streak)-since
		}
	}
	p.running.Go(func() {
		s.connection, s.err = p.connect(delay, caller)
		s.settled = p.now()
		close(s.ready)
		if s.err != nil {
			return
		}
		select {
		case <-s.unused:
		case <-p.life.Done():
		}
		s.connection.wire.close()
	})
	return s
}

func (p *pool) connect(delay time.Duration, caller tool.Caller) (*connection, error) {
	if !wait.For(p.life, delay) {
		return nil, errClosed
	}
	ctx, cancel := context.WithTimeout(p.life, connectTimeout)
	defer cancel()
	return connect(ctx, p.dialer, caller)
}

// backoff is the least time from the end of an attempt to the start of the next.
func backoff(streak int) time.Duration {
	if streak == 0 {
		return 0
	}
	return min(shortestBackoff<<min(streak-1, 16), longestBackoff)
}

// spent reports whether a new attempt is due. Until then a failed one answers every call at once.
func (s *slot) spent(now time.Time) bool {
	select {
	case <-s.ready:
		return s.retired || (s.err != nil && now.Sub(s.settled) >= backoff(s.streak))
	default:
		return false
	}
}

// lackedAccount is true of an attempt that calls for no backoff: the caller may have connected since.
func (s *slot) lackedAccount() bool {
	select {
	case <-s.ready:
		return s.err != nil && tool.AsError(s.err).Code == tool.ConnectionRequired
	default:
		return false
	}
}

func (s *slot) retire() {
	if !s.retired && s.users == 0 {
		close(s.unused)
	}
	s.retired = true
}

func (p *pool) retire(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.retire()
}

func (p *pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users--; s.retired && s.users == 0 {
		close(s.unused)
	}
}

// later runs a short task that nobody waits for, and keeps the connection open for it.
func (p *pool) later(s *slot, task func(context.Context)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return
	}
	s.users++
	p.running.Go(func() {
		defer p.release(s)
		ctx, cancel := context.WithTimeout(p.life, taskTimeout)
		defer cancel()
		task(ctx)
	})
}

func (p *pool) close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}
