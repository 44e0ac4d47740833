package login

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/tool"
)

// Options configures a Server. Only URL is required.
type Options struct {
	// URL identifies the issuer, and is where it is reached. It may have a path.
	URL string
	// Secrets seal what is stored and yield the signing keys. The first is
	// current, and the rest are still recognised. Each has 32 bytes or more.
	Secrets []string

	// Provider says who is at the browser, and needs Secrets and Redis. Without
	// one, nobody signs in and only Issue makes tokens.
	Provider Provider
	// OneRefreshToken says that each sign-in at the Provider ends the person's
	// session from the one before. All their sign-ins then go on with the newest.
	OneRefreshToken bool
	// Redis holds the sign-ins and people's accounts. The Server does not close it.
	Redis redis.UniversalClient
	// Resources are the servers that tokens may be for.
	Resources []Resource
	// Internal moves the route at which they get people's tokens from the Server to its InternalHandler.
	Internal bool
	// Admit says who may sign in at all, and is asked again on each refresh. Its
	// argument has the provider's claims. Without it, everyone may.
	Admit func(tool.Caller) bool
	// Grants returns the scopes that a caller may hold. It sees the caller as the
	// servers will. Without it, everyone may hold every scope.
	Grants func(tool.Caller) []string

	// Clients are known without registering.
	Clients []Client
	// Registration, if set, lets clients register themselves (RFC 7591).
	Registration *Registration
	// MetadataDocuments, if set, lets a client's id be the URL of its metadata.
	MetadataDocuments *MetadataDocuments
	// IDJAG, if set, lets a client sign a person in with the Provider's assertion, and no browser.
	IDJAG *IDJAG

	// AccessTTL is how long an access token lasts: 10 minutes by default, and at
	// most KeyRotation.
	AccessTTL time.Duration
	// RefreshTTL is the longest that a sign-in lasts: 30 days by default.
	RefreshTTL time.Duration
	// KeyRotation is how long one key signs: a day by default.
	KeyRotation time.Duration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// complete fills in the defaults, and checks what does not depend on clients.
func (o *Options) complete() error {
	o.AccessTTL, o.RefreshTTL = cmp.Or(o.AccessTTL, 10*time.Minute), cmp.Or(o.RefreshTTL, 30*24*time.Hour)
	o.KeyRotation, o.Logger = cmp.Or(o.KeyRotation, 24*time.Hour), cmp.Or(o.Logger, slog.Default())
	switch {
	case o.Provider != nil && (len(o.Secrets) == 0 || o.Redis == nil):
		return errors.New("signing in needs a secret and a Redis")
	case min(o.AccessTTL, o.RefreshTTL, o.KeyRotation) < time.Second:
		return errors.New("a token or a key must last a second or more")
	case o.AccessTTL > o.KeyRotation:
		return fmt.Errorf("an access token of %s would outlive its key; rotate keys less often than every %s, or shorten the token", o.AccessTTL, o.KeyRotation)
	case len(o.Secrets) == 0:
		o.Secrets = []string{rand.Text() + rand.Text()}
	}
	return nil
}
