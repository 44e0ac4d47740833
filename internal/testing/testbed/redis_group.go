package testbed

import (
	"strings"
	"testing"
)

// RedisGroup is a primary and its replica, with the servers that promote the
// replica when the primary dies. It needs Redis 7.
type RedisGroup struct {
	pair [2]*RedisServer
	// voters are the Sentinels, or the cluster's other primaries.
	voters []*RedisServer
	// agrees reports whether a voter sees these roles, and both servers as well.
	agrees func(t testing.TB, voter, primary, replica *RedisServer) bool
	// rejoin starts a stopped server as the primary's replica.
	rejoin func(t testing.TB, stopped, primary *RedisServer)
}

// Addrs returns where a client starts: the Sentinels, or the cluster's other primaries.
func (g *RedisGroup) Addrs() []string {
	var addrs []string
	for _, voter := range g.voters {
		addrs = append(addrs, voter.addr)
	}
	return addrs
}

// Servers returns every server of the group.
func (g *RedisGroup) Servers() []*RedisServer { return append(g.pair[:], g.voters...) }

// Primary waits for the group to be whole, and returns its primary.
func (g *RedisGroup) Primary(t testing.TB) *RedisServer {
	t.Helper()
	primary, _ := g.awaitWhole(t)
	return primary
}

// Failover waits for the group to be whole, kills the primary, and waits until
// the replica is promoted. The dead server then starts again as its replica.
func (g *RedisGroup) Failover(t testing.TB) {
	t.Helper()
	primary, replica := g.awaitWhole(t)
	primary.Stop(t)
	replica.process.Await(t, "the replica's promotion", func() bool { return replica.replicationHas("role:master") })
	g.rejoin(t, primary, replica)
}

// awaitWhole asks who is primary, since a loaded machine can cause a failover of its own.
func (g *RedisGroup) awaitWhole(t testing.TB) (primary, replica *RedisServer) {
	t.Helper()
	Eventually(t, "a primary and a replica that all agree on", func() bool {
		if primary, replica = g.pair[0], g.pair[1]; !primary.replicationHas("role:master") {
			primary, replica = replica, primary
		}
		for _, voter := range g.voters {
			if !g.agrees(t, voter, primary, replica) {
				return false
			}
		}
		return replica.replicationHas("master_link_status:up")
	})
	return primary, replica
}

// replicationHas takes an error for a no, since a Sentinel that changes a
// server's role also closes its clients' connections.
func (s *RedisServer) replicationHas(line string) bool {
	info, err := s.command("INFO", "replication").Output()
	return err == nil && strings.Contains(string(info), line)
}
