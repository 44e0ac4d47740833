package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/config"
)

const (
	dialTimeout = 2 * time.Second
	// slotsReloadPeriod finds the successor of a primary that hangs, and so
	// neither refuses a connection nor redirects.
	slotsReloadPeriod = 5 * time.Second
)

func optionsOf(section config.Redis) (*redis.UniversalOptions, error) {
	options := &redis.UniversalOptions{
		ContextTimeoutEnabled: true,
		// One quick retry gets past a stale connection, and an outage is refused promptly.
		MaxRetries: 1, DialerRetries: 1, DialTimeout: dialTimeout,
		// Each of these would send a command that the least ACL forbids.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	var url config.RedisURL
	var err error
	switch {
	case section.Sentinel != nil:
		err = useSentinel(options, section.Sentinel)
	case section.Cluster != nil:
		options.IsClusterMode = true
		options.Addrs, err = section.Cluster.Resolve()
	default:
		url, err = section.ResolveURL()
		options.Addrs, options.DB = []string{url.Address}, url.Database
	}
	if err != nil {
		return nil, err
	}
	if url.TLS || section.TLS != nil {
		err = useTLS(options, section)
	}
	return options, errors.Join(err, useLogin(options, section.RedisLogin, url))
}

func useSentinel(options *redis.UniversalOptions, s *config.Sentinel) error {
	var addressesErr, loginErr error
	options.MasterName, options.DB = s.Master, s.Database
	options.Addrs, addressesErr = s.Addresses.Resolve()
	options.SentinelUsername, options.SentinelPassword, loginErr = resolveLogin(s.RedisLogin, config.RedisURL{})
	return errors.Join(addressesErr, loginErr)
}

// useLogin reads the login now, to report a fault, and again for each new connection.
func useLogin(options *redis.UniversalOptions, login config.RedisLogin, url config.RedisURL) error {
	options.CredentialsProviderContext = func(context.Context) (string, string, error) { return resolveLogin(login, url) }
	_, _, err := resolveLogin(login, url)
	return err
}

func resolveLogin(login config.RedisLogin, url config.RedisURL) (username, password string, err error) {
	username, usernameErr := login.Username.Resolve()
	password, passwordErr := login.Password.Resolve()
	if err := errors.Join(usernameErr, passwordErr); err != nil {
		return "", "", err
	}
	username, password = cmp.Or(username, url.Username), cmp.Or(password, url.Password)
	if username != "" && password == "" {
		// The library would stay the default user, and say nothing.
		return "", "", errors.New("the Redis login has a user and no password; give `password`, or write the URL as redis://user:password@host")
	}
	return username, password, nil
}

// useTLS borrows a credential's TLS, whose files are read again at each handshake.
func useTLS(options *redis.UniversalOptions, section config.Redis) error {
	files, err := credential.New(credential.Options{TLS: *cmp.Or(section.TLS, &credential.TLS{})})
	if err != nil {
		return fmt.Errorf("%s: %w", section.Place, err)
	}
	// Beside a Dialer, this only tells a cluster client to pick the nodes' TLS ports.
	options.TLSConfig = files.Transport().TLSClientConfig
	options.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: configFor(host, options.TLSConfig)}
		return dialer.DialContext(ctx, network, address)
	}
	return nil
}

// configFor checks a node's certificate against the host that was dialled,
// which a handshake does not tell its hook if it is an IP address.
func configFor(host string, shared *tls.Config) *tls.Config {
	own := shared.Clone()
	own.ServerName = host
	if shared.VerifyConnection != nil {
		own.VerifyConnection = func(state tls.ConnectionState) error {
			state.ServerName = host
			return shared.VerifyConnection(state)
		}
	}
	return own
}
