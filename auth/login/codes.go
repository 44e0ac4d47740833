package login

import (
	"crypto/rand"
	"maps"
	"sync"
	"time"
)

const (
	codeLifetime = time.Minute
	// maxCodes bounds the memory of sign-ins that nobody finishes.
	maxCodes = 1000
)

// authorization is what a code stands for.
type authorization struct {
	client, redirectURI, challenge, nonce string

	person   Person
	signedIn time.Time
}

func (a authorization) expired() bool { return time.Since(a.signedIn) >= codeLifetime }

// codes holds the authorization codes that are not yet spent.
type codes struct {
	mu   sync.Mutex
	live map[string]authorization
}

func (c *codes) issue(a authorization) (string, *refusal) {
	if a.person.Subject == "" {
		return "", &refusal{"server_error", "the person who signed in has no subject"}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.live, func(_ string, a authorization) bool { return a.expired() })
	if len(c.live) >= maxCodes {
		return "", &refusal{"temporarily_unavailable", "too many sign-ins are under way; try again in a minute"}
	}
	if c.live == nil {
		c.live = map[string]authorization{}
	}
	code := rand.Text()
	a.signedIn = time.Now()
	c.live[code] = a
	return code, nil
}

// spend succeeds once for a code, whatever becomes of that attempt.
func (c *codes) spend(code string) (authorization, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, found := c.live[code]
	delete(c.live, code)
	return a, found && !a.expired()
}
