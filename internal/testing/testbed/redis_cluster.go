package testbed

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

const clusterSlots = 16384

// RedisCluster starts three primaries, and a replica of the one that holds key.
func RedisCluster(t testing.TB, options RedisOptions, key string) *RedisGroup {
	t.Helper()
	nodes := startClusterNodes(t, options, 4)
	primaries, replica := nodes[:3], nodes[3]
	const share = clusterSlots/3 + 1
	for i, primary := range primaries {
		primary.Do(t, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*share), strconv.Itoa(min((i+1)*share, clusterSlots)-1))
	}
	slot, err := strconv.Atoi(replica.Do(t, "CLUSTER", "KEYSLOT", key))
	must(t, err)
	holder := primaries[slot/share]
	Eventually(t, "the replica to meet its primary", func() bool { return replica.seesAs(t, holder, "master") })
	replica.Do(t, "CLUSTER", "REPLICATE", holder.Do(t, "CLUSTER", "MYID"))

	g := &RedisGroup{
		pair:   [2]*RedisServer{holder, replica},
		voters: slices.DeleteFunc(primaries, func(s *RedisServer) bool { return s == holder }),
		agrees: clusterAgrees,
		// A node remembers its cluster, and learns there that it was replaced.
		rejoin: func(t testing.TB, stopped, _ *RedisServer) { stopped.Start(t) },
	}
	g.awaitWhole(t)
	return g
}

func startClusterNodes(t testing.TB, options RedisOptions, count int) []*RedisServer {
	t.Helper()
	var nodes []*RedisServer
	for i := range count {
		bus := portOf(FreeAddr(t))
		node := newRedis(t, options, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "500",
			"--cluster-replica-validity-factor", "0", "--repl-diskless-sync-delay", "0",
			// A replica that has received nothing yet is not announced, and does not stand for election.
			"--repl-ping-replica-period", "1")
		node.Start(t)
		node.Do(t, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		for _, earlier := range nodes {
			earlier.Do(t, "CLUSTER", "MEET", "127.0.0.1", portOf(node.addr), bus)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func clusterAgrees(t testing.TB, voter, primary, replica *RedisServer) bool {
	t.Helper()
	serving := func(s *RedisServer) bool { return strings.Contains(s.Do(t, "CLUSTER", "INFO"), "cluster_state:ok") }
	return voter.seesAs(t, primary, "master") && voter.seesAs(t, replica, "slave") && serving(voter) && serving(primary)
}

// seesAs reports whether s gives another node exactly these flags.
func (s *RedisServer) seesAs(t testing.TB, other *RedisServer, flags string) bool {
	t.Helper()
	for line := range strings.Lines(s.Do(t, "CLUSTER", "NODES")) {
		if fields := strings.Fields(line); len(fields) > 2 && strings.HasPrefix(fields[1], other.addr+"@") {
			return fields[2] == flags
		}
	}
	return false
}
