package redisconn_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/server/redisconn"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const site = `
auth: {issuers: [{url: https://login.example.com}]}
services: {base: {type: sqlite, credentials: {file: {dsn: base.db}}}}
write:
  url: https://mcp.example.com/write/mcp
  secret: unused
  audit: {store: unused, signing_key: unused}
  redis: `

// open takes the YAML of `write.redis`. It also returns a way to read the log.
func open(t *testing.T, redis string) (*redisconn.Client, func() string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	log, err := os.Create(file + ".log")
	if err != nil || os.WriteFile(file, []byte(site+redis), 0o600) != nil {
		t.Fatalf("cannot write %s", file)
	}
	t.Cleanup(func() { log.Close() })
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		return nil, nil, err
	}
	client, err := redisconn.Open(c.Write.Redis, slog.New(slog.NewTextHandler(log, nil)))
	if err == nil {
		t.Cleanup(func() { client.Close() })
	}
	return client, func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}, err
}

func TestBadSettingsAreExplainedAndNotQuoted(t *testing.T) {
	t.Setenv("BAD", "redis://user:12#hush@host")
	for redis, want := range map[string]string{
		"http://user:hush@host":          "not a Redis URL",
		"redis://user:12/hush@host":      "not a Redis URL",
		"redis://:hush@":                 "not a Redis URL",
		"redis://host:99999":             "not a Redis URL",
		"redis://host/-1":                "not a Redis URL",
		"rediss://host?skip_verify=true": "no options",
		"{env: BAD}":                     "percent-encode",
		"redis://hush@host":              "no password",
		"{}":                             "one of `url`",
		"{url: 'redis://a', cluster: {addresses: 'a:1'}}":    "one of `url`",
		"{url: 'redis://a', tls: {}}":                        "rediss://",
		"{url: 'rediss://a', tls: {ca: missing.pem}}":        "missing.pem",
		"{url: 'rediss://a', tls: {cert: a.pem}}":            "`key` is missing",
		"{url: 'redis://:hush@a', password: hush}":           "keep one",
		"{url: 'redis://a', password: {file: missing}}":      "create the file",
		"{url: 'redis://a', pasword: hush}":                  "did you mean `password`",
		"{cluster: {addresses: []}}":                         "empty",
		"{cluster: {addresses: [host]}}":                     "host:6379",
		"{cluster: {addresses: {env: BAD}}}":                 "host:6379",
		"{cluster: {addresses: 'a:1', database: 1}}":         "unknown key",
		"{cluster: null}":                                    "`addresses` is missing",
		"{sentinel: {addresses: 'a:1'}}":                     "`master` is missing",
		"{sentinel: {master: m, addresses: 'hush@a:26379'}}": "no scheme or login",
	} {
		if _, _, err := open(t, redis); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", redis, err, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("redis://user:p%40ss@[::1]:6380/2")
	f.Add("rediss://host")
	resolve := func(text string) (config.RedisURL, error) {
		return config.Redis{URL: setting.Literal(text, setting.Origin{})}.ResolveURL()
	}
	_, refusal := resolve("x")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := resolve(text)
		if err != nil && err.Error() != refusal.Error() {
			t.Errorf("the error depends on the URL: %v", err)
		}
		if err == nil && (u.Database < 0 || strings.ContainsAny(u.Address, "@/")) {
			t.Errorf("got %+v", u)
		}
	})
}

func TestWhoIsLetIn(t *testing.T) {
	right, wrong := testbed.NewCertificate(t), testbed.NewCertificate(t)
	server := testbed.RedisWith(t, testbed.RedisOptions{TLS: right, Args: strings.Fields("--user app on >hu/sh +@all")})
	form := func(url string, ca, client *testbed.Certificate) string {
		return fmt.Sprintf("{url: %q, tls: {ca: %q, cert: %q, key: %q}}", url, ca.Cert, client.Cert, client.Key)
	}
	url := "rediss://app:hu%2Fsh@" + server.Addr()
	for redis, want := range map[string]string{
		form(url, right, right): "app<nil>",
		form(strings.Replace(url, "hu%2F", "ru", 1), right, right):            "WRONGPASS",
		form(strings.Replace(url, "127.0.0.1", "localhost", 1), right, right): "failed to verify certificate",
		form(url, wrong, right): "unknown authority",
		url:                     "failed to verify certificate",
	} {
		client, _, err := open(t, redis)
		if err != nil {
			t.Fatal(err)
		}
		user, err := client.ACLWhoAmI(t.Context()).Result()
		if got := fmt.Sprintf("%s%v", user, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", redis, got, want)
		}
	}
}

func TestEvictionIsReadWhenRedisFirstAnswers(t *testing.T) {
	for args, want := range map[string]string{
		"--maxmemory-policy allkeys-lru --user default on nopass +@all -config": "policy=allkeys-lru",
		"--user default on nopass +@all -info":                                  "cannot be read",
	} {
		server := testbed.Redis(t, strings.Fields(args)...)
		server.Stop(t)
		client, log, err := open(t, server.URL())
		if err != nil || client.Ping(t.Context()).Err() == nil {
			t.Fatalf("got %v, want a client that cannot connect", err)
		}
		server.Start(t)
		testbed.Eventually(t, want, func() bool { return client.Ping(t.Context()).Err() == nil && strings.Contains(log(), want) })
	}
}

func TestScriptsThatTravelTogetherKeepTheirOwnReplies(t *testing.T) {
	client, _, err := open(t, testbed.Redis(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	echo := redis.NewScript(`if ARGV[1] % 2 == 1 then return redis.error_reply('ODD ' .. ARGV[1]) end return ARGV[1]`)
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for n := caller * 10; n < caller*10+10; n++ {
				want := []string{"%d<nil>", "the Redis server: ODD %d"}[n%2]
				text, err := echo.Run(t.Context(), client, []string{"key"}, n).Text()
				if got := fmt.Sprintf("%s%v", text, err); got != fmt.Sprintf(want, n) {
					t.Errorf("script %d: got %s", n, got)
				}
			}
		})
	}
	callers.Wait()
}

func TestNoEvictionIsNoWarning(t *testing.T) {
	server := testbed.Redis(t)
	client, log, err := open(t, server.URL())
	if err != nil || client.Ping(t.Context()).Err() != nil {
		t.Fatalf("got %v, want a client that connects", err)
	}
	testbed.Eventually(t, "the policy to be read", func() bool { return strings.Contains(server.Do(t, "CLIENT", "LIST", "TYPE", "normal"), "cmd=info") })
	if err := client.Close(); err != nil || log() != "" {
		t.Errorf("got %v and the log %q, want neither", err, log())
	}
}
