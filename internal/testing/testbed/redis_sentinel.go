package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// SentinelMaster is the name under which the Sentinels monitor the primary.
const SentinelMaster = "primary"

const sentinelConfig = `sentinel monitor %[1]s 127.0.0.1 %[2]s 2
sentinel down-after-milliseconds %[1]s 500
sentinel failover-timeout %[1]s 1500
%[3]s
`

// RedisSentinel starts a primary, a replica and three Sentinels. Each line is
// added to the Sentinels' configuration.
func RedisSentinel(t testing.TB, options RedisOptions, lines ...string) *RedisGroup {
	t.Helper()
	g := &RedisGroup{agrees: sentinelAgrees, rejoin: startAsReplica}
	for i := range g.pair {
		g.pair[i] = newRedis(t, options, "--repl-diskless-sync-delay", "0")
	}
	g.pair[0].Start(t)
	startAsReplica(t, g.pair[1], g.pair[0])
	config := fmt.Sprintf(sentinelConfig, SentinelMaster, portOf(g.pair[0].addr), strings.Join(lines, "\n"))
	for range 3 {
		g.voters = append(g.voters, startSentinel(t, options.TLS, config))
	}
	g.awaitWhole(t)
	return g
}

func startAsReplica(t testing.TB, stopped, primary *RedisServer) {
	t.Helper()
	stopped.startWith(t, "--replicaof", "127.0.0.1", portOf(primary.addr))
}

func startSentinel(t testing.TB, tls *Certificate, config string) *RedisServer {
	t.Helper()
	file := filepath.Join(t.TempDir(), "sentinel.conf")
	must(t, os.WriteFile(file, []byte(config), 0o600))
	s := newRedis(t, RedisOptions{TLS: tls})
	s.args, s.ready = append([]string{file, "--sentinel"}, s.args...), "+monitor"
	s.Start(t)
	// By default a Sentinel takes ten seconds to see a change, and rests for thirty after a stall.
	s.Do(t, "SENTINEL", "DEBUG", "info-period", "200", "publish-period", "200", "ask-period", "100", "tilt-period", "1000")
	return s
}

func sentinelAgrees(t testing.TB, sentinel, primary, replica *RedisServer) bool {
	t.Helper()
	master, replicas := sentinel.Do(t, "SENTINEL", "MASTER", SentinelMaster), sentinel.Do(t, "SENTINEL", "REPLICAS", SentinelMaster)
	has := func(reply, field, value string) bool { return strings.Contains(reply, "\n"+field+"\n"+value+"\n") }
	return has(master, "port", portOf(primary.addr)) && has(master, "flags", "master") && has(master, "num-other-sentinels", "2") &&
		has(replicas, "port", portOf(replica.addr)) && has(replicas, "flags", "slave") && has(replicas, "master-link-status", "ok")
}
