package sql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/backend"
)

// proofLife lets a burst of new connections share one proof.
const proofLife = time.Minute

// Privilege is one thing that a login can do besides reading.
type Privilege struct {
	// Can completes "the login …".
	Can string
	// Fix is the SQL that takes the privilege away.
	Fix string
	// Use is set for a privilege on one object.
	Use
	// Waivable is set for a grant to PUBLIC on an extension's table or sequence,
	// which the administrator of a managed database cannot revoke.
	Waivable bool
}

func (p Privilege) waivedBy(names []string) bool {
	return p.Waivable && slices.Contains(names, p.Object)
}

// WritableError refuses a login that is not provably read-only.
type WritableError struct {
	Login      string
	Privileges []Privilege
}

func (e *WritableError) Error() string {
	const mostShown = 10
	var text strings.Builder
	fmt.Fprintf(&text, "the login %q can write, so the read server will not use it; give the read tools a login that can only SELECT, or take these away:", e.Login)
	for _, p := range e.Privileges[:min(len(e.Privileges), mostShown)] {
		fmt.Fprintf(&text, "\n  it %s: %s;", p.Can, p.Fix)
	}
	if hidden := len(e.Privileges) - mostShown; hidden > 0 {
		fmt.Fprintf(&text, "\n  and at least %d more", hidden)
	}
	if waiver := e.Waiver(); waiver != "" {
		text.WriteString("\n  " + waiver)
	}
	return text.String()
}

// Waiver says how to waive those of the privileges that can be, if any can.
func (e *WritableError) Waiver() string {
	var names []string
	for _, p := range e.Privileges {
		if p.Waivable && !slices.Contains(names, p.Object) {
			names = append(names, p.Object)
		}
	}
	if names == nil {
		return ""
	}
	return "if you cannot revoke an extension's grants to PUBLIC, add to the credential `waive_tables: [" + strings.Join(names, ", ") + "]`"
}

// Unwrap gives backend.ErrUnfit.
func (*WritableError) Unwrap() error { return backend.ErrUnfit }

// Privileges is what a dialect finds out about a login.
type Privileges struct {
	Login  string
	Writes []Privilege
	// Doubts are privileges that a stock database gives everyone, and that a
	// read-only transaction keeps from changing anything.
	Doubts []Privilege
}

// proof remembers the last DSN that was proved.
type proof struct {
	mu     sync.Mutex
	dsn    [sha256.Size]byte
	until  time.Time
	warned sync.Once
}

func (p *proof) covers(dsn string, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Before(p.until) && p.dsn == sha256.Sum256([]byte(dsn))
}

func (p *proof) remember(dsn string, until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dsn, p.until = sha256.Sum256([]byte(dsn)), until
}

func (p *proof) forget() { p.remember("", time.Time{}) }

// prove refuses a new connection whose login can write.
func (db *DB) prove(ctx context.Context, c Conn, dsn string) error {
	started := db.now()
	if db.options.Access != ProvenReadOnly || db.proof.covers(dsn, started) {
		return nil
	}
	found, err := c.Privileges(ctx)
	if err != nil {
		return fmt.Errorf("prove the login read-only: %w", err)
	}
	found.Writes = slices.DeleteFunc(found.Writes, func(p Privilege) bool { return p.waivedBy(db.options.Waived) })
	if len(found.Writes) > 0 {
		db.proof.forget()
		return &WritableError{Login: found.Login, Privileges: found.Writes}
	}
	db.proof.remember(dsn, started.Add(proofLife))
	db.proof.warned.Do(func() {
		for _, doubt := range found.Doubts {
			db.options.Logger.WarnContext(ctx, "a read login has a privilege that only its read-only transactions hold back",
				"login", found.Login, "privilege", doubt.Can, "fix", doubt.Fix)
		}
	})
	return nil
}
