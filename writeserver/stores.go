package writeserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/setting"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// stores is Redis and the audit chain. Either is nil if it could not be set up.
type stores struct {
	redis redis.UniversalClient
	chain *audit.Chain
}

// openStores reports every bad setting at once, and does not connect.
func openStores(ctx context.Context, section *catalog.Write, log *slog.Logger) (stores, error) {
	client, redisErr := openRedis(section.Redis)
	chain, chainErr := openChain(ctx, section.Audit, log)
	return stores{redis: client, chain: chain}, errors.Join(redisErr, chainErr)
}

func openRedis(url setting.Setting) (redis.UniversalClient, error) {
	text, err := url.Resolve()
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(text)
	if err != nil {
		// The parser's own error quotes the URL, password and all.
		return nil, url.Errorf("this is not a Redis URL; write it as redis://user:password@host:6379/0")
	}
	options.ContextTimeoutEnabled = true
	// One quick retry gets past a stale connection, and an outage is refused promptly.
	options.MaxRetries, options.DialerRetries, options.DialTimeout = 1, 1, 2*time.Second
	return redis.NewClient(options), nil
}

func openChain(ctx context.Context, section catalog.Audit, log *slog.Logger) (*audit.Chain, error) {
	store, storeErr := section.ResolveStore()
	pem, keyErr := section.SigningKey.Resolve()
	if err := errors.Join(storeErr, keyErr); err != nil {
		return nil, err
	}
	key, err := audit.ParsePrivateKey([]byte(pem))
	if err != nil {
		return nil, section.SigningKey.Errorf("%w", err)
	}
	chain, err := audit.Open(ctx, audit.Options{Store: store, SigningKey: key, Logger: log})
	if err != nil {
		return nil, section.Store.Errorf("%w", err)
	}
	return chain, nil
}

func loadSecrets(settings []setting.Setting) ([]operation.Secret, error) {
	var secrets []operation.Secret
	for _, s := range settings {
		text, err := s.Resolve()
		if err != nil {
			return nil, err
		}
		secret, err := operation.NewSecret(text)
		if err != nil {
			return nil, s.Errorf("%w", err)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func newKeeper(section *catalog.Write, s stores, secrets []operation.Secret, log *slog.Logger) *operation.Keeper {
	return operation.NewKeeper(operation.Options{
		Chain:   s.chain,
		Claims:  operation.Redis{Client: s.redis},
		Secrets: secrets,
		Lease:   section.Lease,
		Wait:    section.Wait,
		KeyTTL:  section.KeyTTL,
		Logger:  log,
	})
}

// ping says why no write could be made at the moment.
func (s stores) ping(ctx context.Context) error {
	if err := s.chain.Ping(ctx); err != nil {
		return fmt.Errorf("the audit store: %w", err)
	}
	if err := s.redis.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("the Redis server: %w", err)
	}
	return nil
}

func (s stores) close() (err error) {
	if s.chain != nil {
		err = s.chain.Close()
	}
	if s.redis != nil {
		err = errors.Join(err, s.redis.Close())
	}
	return err
}

// redisLog keeps go-redis from writing plain text among JSON logs. What it
// says is also in the errors that it returns.
type redisLog struct{}

func (redisLog) Printf(ctx context.Context, format string, a ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, a...))
}

func init() { redis.SetLogger(redisLog{}) }
