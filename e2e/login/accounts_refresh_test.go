package login

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func (tr *tracker) refreshes(t *testing.T, u user) int {
	t.Helper()
	return len(slices.DeleteFunc(grantsOf(t, tr.provider, u.person), func(g harness.Grant) bool { return g.Type != "refresh_token" }))
}

func TestAnAccountIsRefreshedOnceAcrossReplicas(t *testing.T) {
	t.Parallel()
	tr := newTracker(t, newFront(t), nil)
	tr.serve(t, "write", tr.Write)
	replicas := []*harness.Server{tr.read, tr.run(t, tr.Read)}
	tr.provider.SetAccessLifetime(t, time.Second)
	ana, ben, cy := tr.reader(t, "ana"), tr.reader(t, "ben"), tr.reader(t, "cy")
	benWrites := tr.writer(t, "ben")
	tr.provider.SetAccessLifetime(t, time.Hour)
	awaitExpiry(t, tr.provider, ben.person)

	t.Run("50 calls at once", func(t *testing.T) {
		for _, replica := range replicas { // Each fetches its keys now, so that the next two turns at the front are for tokens.
			ana.callAt(replica.URL, "tracker_version", `{}`).Result(t)
		}
		// The provider stands still until each read server has asked a login of its own.
		tr.provider.Signal(syscall.SIGSTOP)
		tr.front.forgetLenders()
		var calls sync.WaitGroup
		replies := make([]harness.Reply, 50)
		for i := range replies {
			calls.Go(func() { replies[i] = ana.callAt(replicas[i%2].URL, "tracker_whoami", `{}`) })
		}
		testbed.Eventually(t, "both logins to be asked", func() bool { return tr.front.countLenders() == 2 })
		tr.provider.Signal(syscall.SIGCONT)
		calls.Wait()
		for _, reply := range replies {
			ana.in(t).wantThemselves(reply)
		}
		if got := tr.refreshes(t, ana); got != 1 {
			t.Errorf("got %d refreshes, want 1", got)
		}
	})

	t.Run("a SIGKILL during a refresh", func(t *testing.T) {
		ana, ben, cy := ana.in(t), ben.in(t), cy.in(t)
		tr.front.route(t, "login", tr.logins[0].URL)
		tr.provider.WithholdRefreshes(t, ben.there())
		cutOff := make(chan harness.Reply, 1)
		go func() { cutOff <- ben.whoami() }()
		testbed.Eventually(t, "the provider to rotate Ben's token", func() bool { return tr.refreshes(t, ben) == 1 })
		tr.logins[0].Kill(t)
		tr.provider.AwaitOutput(t, "withheld from "+ben.there())
		tr.provider.WithholdRefreshes(t, "")
		tr.front.route(t, "login", tr.logins[1].URL)
		(<-cutOff).Error(t, "unavailable")

		// The lock that is left shows that the replica died inside the refresh.
		locks := strings.Fields(tr.LoginRedis.Do(t, "KEYS", "*:lock"))
		if len(locks) != 1 || !strings.HasSuffix(locks[0], ":read.tracker:lock") {
			t.Fatalf("got the locks %q, want that of one account", locks)
		}
		ana.wantThemselves(ana.whoami())
		cy.wantThemselves(cy.whoami())
		benWrites.write("tracker_note", "kept").Result(t)

		if left, _ := strconv.Atoi(tr.LoginRedis.Do(t, "TTL", locks[0])); left < 1 || left > 40 {
			t.Errorf("the lock lasts %d s more, want at most 40", left)
		}
		tr.LoginRedis.Do(t, "PEXPIRE", locks[0], "1")
		testbed.Eventually(t, "Ben to be asked to connect", func() bool { return ben.whoami().Code() == "connection_required" })
		ben.connect(ben.whoami(), atProvider)
		ben.wantThemselves(ben.whoami())
		benWrites.write("tracker_note", "later").Result(t)
	})

	t.Run("while the login is down", func(t *testing.T) {
		ana, cy := ana.in(t), cy.in(t)
		tr.logins[1].Kill(t)
		tr.front.forgetLenders()
		testbed.Eventually(t, "the read server to find the login down", func() bool {
			ana.wantThemselves(ana.whoami())
			return tr.front.countLenders() > 0
		})
		ana.wantThemselves(ana.whoami())
		benWrites.write("tracker_note", "alone").Result(t)
		// This replica has never had a token of Cy's.
		cy.callAt(replicas[1].URL, "tracker_whoami", `{}`).Error(t, "unavailable").Want(t, "retry", `"same_call"`)
		cy.callAt(replicas[1].URL, "tracker_version", `{}`).Result(t)

		tr.serve(t, "login", tr.Login)
		testbed.Eventually(t, "Cy's call to work again", func() bool { return cy.callAt(replicas[1].URL, "tracker_whoami", `{}`).Code() == "" })
	})
	tr.wantChanges(t, "ben@there POST /notes/kept", "ben@there POST /notes/later", "ben@there POST /notes/alone")
	tr.wantKeptSecret(t, "tracker_version", tokensOf(t, tr.provider))
}
