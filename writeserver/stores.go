package writeserver

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/redisconn"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// stores is Redis and the audit chain. Each is nil if it could not be set up.
type stores struct {
	redis      *redisconn.Client
	chain      *chain.Chain
	signingKey ed25519.PrivateKey
	// notices is nil but in a Server that has a webhook.
	notices *notify.Sender
}

// openStores reports every bad setting at once, and does not connect.
func openStores(ctx context.Context, section *config.Write, log *slog.Logger) (stores, error) {
	client, redisErr := redisconn.Open(section.Redis, log)
	key, keyErr := loadKey(section.Audit.SigningKey, chain.ParsePrivateKey)
	chain, chainErr := openChain(ctx, section.Audit, key, log)
	return stores{redis: client, chain: chain, signingKey: key}, errors.Join(redisErr, chainErr, keyErr)
}

func loadKey[Key ~[]byte](s setting.Setting, parse func([]byte) (Key, error)) (Key, error) {
	pem, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	key, err := parse([]byte(pem))
	if err != nil {
		return nil, s.Errorf("%w", err)
	}
	return key, nil
}

func openChain(ctx context.Context, section config.Audit, key ed25519.PrivateKey, log *slog.Logger) (*chain.Chain, error) {
	store, err := section.ResolveStore()
	if err != nil {
		return nil, err
	}
	chain, err := chain.Open(ctx, chain.Options{Store: store, SigningKey: key, Logger: log})
	if err != nil {
		return nil, section.Store.Errorf("%w", err)
	}
	chain.FollowLogin(section.ResolveStore)
	return chain, nil
}

func newJournal(section *config.Write, s stores, secrets keyring.Ring, tool func(string) *catalog.Tool, log *slog.Logger) *operation.Journal {
	return operation.NewJournal(withFaults(operation.Options{
		Chain:      s.chain,
		Claims:     operation.Redis{Client: s.redis},
		Secrets:    secrets,
		Lease:      section.Lease,
		Wait:       section.Wait,
		KeyTTL:     section.KeyTTL,
		Tool:       tool,
		NoticeMark: s.notices.Mark(),
		Notify:     func(operation.Notice) { s.notices.Wake() },
		Logger:     log,
	}))
}

// ping says why no write could be made at the moment.
func (s stores) ping(ctx context.Context) error {
	if err := s.chain.Ping(ctx); err != nil {
		return fmt.Errorf("the audit store: %w", err)
	}
	return s.pingRedis(ctx)
}

func (s stores) pingRedis(ctx context.Context) error {
	// Unlike PING, a script needs the right ACL, and in a cluster the right node.
	if _, err := (operation.Redis{Client: s.redis}).Alive(ctx, ""); err != nil {
		return err
	}
	return s.redis.TryWrite(ctx, operation.ProbeKey)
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
