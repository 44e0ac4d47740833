package writeserver_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

const redisPassword = "first-hush"

// documented returns what a pattern's group matches in docs/reference/redis.md.
func documented(t *testing.T, pattern string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/reference/redis.md")
	must(t, err)
	match := regexp.MustCompile(pattern).FindSubmatch(page)
	if match == nil {
		t.Fatalf("docs/reference/redis.md has nothing like %s", pattern)
	}
	return strings.NewReplacer("PASSWORD", redisPassword, `\|`, "|").Replace(string(match[1]))
}

// leastACL is a server's options: TLS, the documented user with what the page
// adds for a case, and a policy that evicts.
func leastACL(t *testing.T, with string) testbed.RedisOptions {
	t.Helper()
	rules := documented(t, `(user postern .*)`)
	if with != "" {
		rules += " " + documented(t, `\| `+with+" \\| `(.*)`")
	}
	return testbed.RedisOptions{TLS: testbed.NewCertificate(t), Args: strings.Fields("--maxmemory-policy volatile-lru --" + rules)}
}

// moveTo restarts the office on a real Redis, given one of `url`, `sentinel` and `cluster`.
func (d *office) moveTo(t *testing.T, way string, tls *testbed.Certificate) {
	t.Helper()
	d.WriteFile(t, "password", redisPassword+"\r\n")
	options := d.options()
	options.Overrides = regexp.MustCompile(`redis: .*`).ReplaceAll(options.Overrides, fmt.Appendf(nil,
		"redis: {%s, username: postern, password: {file: password}, tls: {ca: %[2]q, cert: %[2]q, key: %[3]q}}", way, tls.Cert, tls.Key))
	must(t, d.server.Close())
	server, err := writeserver.New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	d.server, d.agent = server, d.client(t, server, login.Grant{Subject: "agent-1"})
}

// write retries under one key until the write succeeds, and wants it to have had one effect.
func (d *office) write(t *testing.T, id string) {
	t.Helper()
	testbed.Eventually(t, "the write "+id+" to succeed", func() bool {
		return d.agent.Call(t.Context(), "office_locked", fmt.Sprintf(`{"id":%q,"idempotency_key":%[1]q}`, id)).Get("status") == "succeeded"
	})
	d.wantRequests(t, id, 1)
}

// wantEveryCommandAllowed drives what a plain write does not: a cached reply,
// and the recovery of a claim whose owner is gone.
func (d *office) wantEveryCommandAllowed(t *testing.T, primary *testbed.RedisServer, database string, all ...*testbed.RedisServer) {
	t.Helper()
	do := func(args ...string) string { return primary.Do(t, append([]string{"-n", database}, args...)...) }
	const leases = "{postern}:1:leases"
	do("ZADD", leases, "1", "op_"+strings.Repeat("a", 26))
	testbed.Eventually(t, "recovery to release the claim", func() bool { return do("ZCOUNT", leases, "1", "1") == "0" })

	long := strings.Repeat("x", 9<<10) // The chain keeps only the start of such a result.
	for range 2 {
		d.agent.Call(t.Context(), "office_plain", fmt.Sprintf(`{"id":%q,"idempotency_key":"long"}`, long)).Want(t, "status", "succeeded")
	}
	if do("KEYS", "{postern}:1:reply:*") == "" {
		t.Error("no reply was cached")
	}
	for _, server := range all {
		if denied := server.Do(t, "ACL", "LOG"); strings.TrimSpace(denied) != "" {
			t.Errorf("Redis denied:\n%s", denied)
		}
	}
	testbed.Eventually(t, "the warning of eviction", func() bool { return strings.Contains(d.Logs(), `"policy":"volatile-lru"`) })
	if got := strings.Count(d.Logs(), "maxmemory-policy"); got != 1 || strings.Contains(d.Logs(), "hush") {
		t.Errorf("got %d warnings, want one, and no password in the log", got)
	}
}

func TestTheLeastACLOverTLSWithARotatingPassword(t *testing.T) {
	t.Parallel()
	options := leastACL(t, "")
	redis, d := testbed.RedisWith(t, options), newOffice(t, "lease: 1s")
	d.moveTo(t, fmt.Sprintf("url: %q", redis.URL()), options.TLS)
	d.write(t, "before")

	redis.Do(t, "ACL", "SETUSER", "postern", ">second-hush")
	d.WriteFile(t, "password", "second-hush")
	if closed := redis.Do(t, "CLIENT", "KILL", "USER", "postern"); closed == "0" {
		t.Fatal("the server had no connection as its user")
	}
	d.write(t, "during")
	redis.Do(t, "ACL", "SETUSER", "postern", "<"+redisPassword)
	redis.Do(t, "CLIENT", "KILL", "USER", "postern")
	d.write(t, "after")
	d.wantEveryCommandAllowed(t, redis, "0", redis)
}

func TestWritesFollowASentinelFailover(t *testing.T) {
	t.Parallel()
	options := leastACL(t, "a database other than 0")
	group, d := testbed.RedisSentinel(t, options, documented(t, `(user watcher .*)`)), newOffice(t, "lease: 1s")
	d.moveTo(t, fmt.Sprintf("sentinel: {master: %s, addresses: %q, database: 3, username: watcher, password: {file: password}}",
		testbed.SentinelMaster, strings.Join(group.Addrs(), ", ")), options.TLS)
	d.wantFailoverFollowed(t, group, "3")
	var watchers string
	for _, server := range group.Servers() {
		watchers += server.Do(t, "CLIENT", "LIST")
	}
	if !strings.Contains(watchers, "user=watcher") {
		t.Error("no Sentinel has a connection of the user that was named")
	}
}

func TestWritesFollowAClusterFailover(t *testing.T) {
	t.Parallel()
	options := leastACL(t, "a cluster")
	group, d := testbed.RedisCluster(t, options, "{postern}"), newOffice(t, "lease: 1s")
	d.moveTo(t, fmt.Sprintf("cluster: {addresses: [%q, %q]}", group.Addrs()[0], group.Addrs()[1]), options.TLS)
	d.wantFailoverFollowed(t, group, "0")
}

func (d *office) wantFailoverFollowed(t *testing.T, group *testbed.RedisGroup, database string) {
	t.Helper()
	d.write(t, "before")
	group.Failover(t)
	primary := group.Primary(t)
	d.write(t, "after")
	d.write(t, "before")
	d.wantEveryCommandAllowed(t, primary, database, group.Servers()...)
}
