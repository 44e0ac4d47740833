package backend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/value"
)

// checkTimeout is how long start-up waits for a backend before it goes on without it.
const checkTimeout = 5 * time.Second

// Options configures the clients of one server.
type Options struct {
	// ProveReadOnly refuses a database login that could write.
	ProveReadOnly bool
	Limits        value.Limits
	// Counts, if set, carries the credentials' rate limits through a reload.
	Counts *ratelimit.Counts
	// Pools, if set, carries their connections through one.
	Pools *Pools
	// Accounts is nil if no credential is an `account`.
	Accounts *credential.Accounts
	Logger   *slog.Logger
}

// NewDriver fails on a secret that is missing, and does not touch the network.
type NewDriver func(*catalog.Credential, Options) (Driver, error)

// Clients runs the steps that only read. It holds the credentials that its
// server's tools name, and no other.
type Clients struct {
	drivers  map[*catalog.Credential]Driver
	limiters map[*catalog.Credential]*ratelimit.Limiter
	log      *slog.Logger
}

// Connect prepares a driver for each credential that the tools name, but for a
// database that they only write to. It fails on a secret that is missing, and
// does not touch the network.
func Connect(tools []*catalog.Tool, newDriver NewDriver, options Options) (*Clients, error) {
	c := &Clients{drivers: map[*catalog.Credential]Driver{}, limiters: map[*catalog.Credential]*ratelimit.Limiter{}, log: options.Logger}
	var problems []error
	reading := Credentials(tools, false)
	for i, credential := range slices.Concat(reading, Credentials(tools, true)) {
		if credential.Rate.PerSecond > 0 {
			c.limiters[credential] = options.Counts.Limiter("credential "+credential.String(), credential.Rate)
		}
		if c.drivers[credential] != nil || (i >= len(reading) && credential.Service.Backend.Database && !credential.Sandboxed) {
			continue
		}
		if made, err := newDriver(credential, options); err != nil {
			problems = append(problems, err)
		} else {
			c.drivers[credential] = made
		}
	}
	if err := errors.Join(problems...); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Credentials lists once each credential that the tools name, inside their effects or outside.
func Credentials(tools []*catalog.Tool, inEffect bool) []*catalog.Credential {
	var credentials []*catalog.Credential
	seen := map[*catalog.Credential]bool{nil: true}
	for _, t := range tools {
		for _, step := range t.AllSteps() {
			if (step.Effect != nil) == inEffect && !seen[step.Credential] {
				seen[step.Credential] = true
				credentials = append(credentials, step.Credential)
			}
		}
	}
	return credentials
}

// Open starts a session that reads under the step's credential.
func (c *Clients) Open(ctx context.Context, step *catalog.Step) (Session, error) {
	driver, ok := c.drivers[step.Credential]
	if !ok || step.Effect != nil {
		return nil, fmt.Errorf("no read session exists for %s", step.Credential)
	}
	session, err := driver.Open(ctx)
	if err != nil {
		return nil, err
	}
	return c.Throttle(session, step.Credential), nil
}

// Check tries every credential once.
func (c *Clients) Check(ctx context.Context) error {
	checks := map[*catalog.Credential]func(context.Context) error{}
	for credential, driver := range c.drivers {
		checks[credential] = driver.Check
	}
	return CheckAll(ctx, checks, c.log)
}

// CheckAll runs the checks side by side. It fails on a credential that can
// never be served. A backend that is only down is logged, since its outage
// must not take the other tools with it.
func CheckAll(ctx context.Context, checks map[*catalog.Credential]func(context.Context) error, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var running sync.WaitGroup
	fatal := make(chan error, len(checks))
	for credential, check := range checks {
		running.Go(func() {
			switch err := check(ctx); {
			case errors.Is(err, ErrUnfit):
				fatal <- fmt.Errorf("the credential %s: %w", credential, err)
			case err != nil:
				log.Warn("a backend cannot be reached; its tools are unavailable until it can", "credential", credential.String(), "error", err)
			}
		})
	}
	running.Wait()
	close(fatal)
	var problems []error
	for err := range fatal {
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// Driver returns a credential's, or nil, so that an effect can share its tokens and its upstream's session.
func (c *Clients) Driver(credential *catalog.Credential) Driver { return c.drivers[credential] }

// Close closes every driver.
func (c *Clients) Close() {
	for _, driver := range c.drivers {
		driver.Close()
	}
}
