package command_test

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

// notebook is a catalog in the working folder, on which a test starts write servers.
type notebook struct {
	*rig.Rig
	db    *sql.DB
	redis *miniredis.Miniredis
	store string
}

func newNotebook(t *testing.T, store string) *notebook {
	newSandbox(t)
	n := &notebook{Rig: rig.New(t, bothTools), redis: miniredis.RunT(t), store: store}
	t.Chdir(n.Dir)
	n.db = n.SQLite(t, "notes.db", "CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)")
	n.WriteFile(t, "audit.pub", string(n.PublicKey))
	n.configure(t, "1h", "1h", "1m")
	return n
}

func (n *notebook) configure(t *testing.T, keyTTL, window, timeout string) {
	n.WriteFile(t, "postern.yaml", fmt.Sprintf("%s        duplicates: {window: %s}\n        timeout: %s\n%s  key_ttl: %s\n",
		bothTools, window, timeout, n.WriteSections("redis://"+n.redis.Addr(), n.store), keyTTL))
}

// start returns a function that adds a note through a new replica.
func (n *notebook) start(t *testing.T) func(text, key string) rig.Answer {
	server := must(writeserver.New(t.Context(), writeserver.Options{Catalog: "postern.yaml", Logger: n.Logger}))
	t.Cleanup(func() { _ = server.Close() })
	scope := must(catalog.Load(catalog.Source{File: "postern.yaml"})).WriteTools()[0].Scope
	client := n.Client(t, server.Handler(), login.Grant{Subject: "clerk", Audience: rig.WriteURL, Scopes: []string{scope}})
	return func(text, key string) rig.Answer {
		return client.Call(t.Context(), "notes_add_note", fmt.Sprintf(`{"text":%q,"idempotency_key":%q}`, text, key))
	}
}

func (n *notebook) loggedHeads() []string {
	return regexp.MustCompile(`\d+:[0-9a-f]{64}`).FindAllString(n.Logs(), -1)
}

// brief makes the windows as short as a write's timeout allows, for the servers that start next and for a prune.
func (n *notebook) brief(t *testing.T) { n.configure(t, "1s", "1ms", "3s") }

// outlive waits until what was written so far is past the brief windows, and
// returns a time between that and whatever is written next.
func outlive(t *testing.T) string {
	now := time.Now()
	testbed.Eventually(t, "the windows to pass", func() bool { return time.Since(now) > 4*time.Second })
	return now.Format(time.RFC3339Nano)
}

func TestAWriteServerWorksThroughAPrune(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { workThroughAPrune(t, newNotebook(t, "sqlite:audit.db")) })
	t.Run("postgres", func(t *testing.T) {
		server := testbed.Postgres(t)
		name := server.NewDatabase(t)
		server.Exec(t, name, must(audit.DDL("postgres"))+`CREATE ROLE writer LOGIN; CREATE ROLE pruner LOGIN;
			GRANT SELECT, INSERT ON postern_audit, postern_audit_marks, postern_audit_parts TO writer, pruner;
			GRANT DELETE ON postern_audit, postern_audit_marks, postern_audit_parts TO pruner`)
		n := newNotebook(t, server.DSN("writer", name))
		_, got := run(t, 1, "audit", "prune", "--older-than", "1d")
		wantText(t, got, "may DELETE", "permission denied")
		t.Setenv("POSTERN_PRUNE_STORE", server.DSN("pruner", name))
		workThroughAPrune(t, n)
	})
}

func workThroughAPrune(t *testing.T, n *notebook) {
	// These keep their long windows, so that no retry depends on the machine's speed.
	addNote, idle := n.start(t), n.start(t)
	n.brief(t)
	hasty := n.start(t)
	hasty("old", "k0").Want(t, "status", "succeeded")
	hasty("older", "k1").Want(t, "status", "succeeded")
	n.configure(t, "1h", "1h", "1m")
	got, _ := run(t, 1, "audit", "prune", "--older-than", "0s")
	wantText(t, got, "No record can be removed", "Stopped:", "record 1 may bear on a write", "write.key_ttl")

	n.brief(t)
	before := outlive(t)
	got, _ = run(t, 0, "audit", "prune", "--before", before, "--dry-run")
	wantText(t, got, "Would remove") // The last record about secrets goes too.
	id := addNote("new", "k2").Want(t, "status", "succeeded").Get("operation_id")

	var calls sync.WaitGroup
	answers := make([]rig.Answer, 20)
	calls.Go(func() {
		for i := range answers {
			answers[i] = addNote(fmt.Sprint(i), fmt.Sprint("during-", i))
		}
	})
	got, _ = run(t, 0, "audit", "prune", "--before", before, "--json")
	calls.Wait()
	cut := regexp.MustCompile(`"through":"(\d+):`).FindStringSubmatch(got)[1]
	if export, _ := run(t, 0, "audit", "export"); strings.Contains(export, `"older"`) {
		t.Errorf("got %s, and the old writes stayed", got)
	}

	n.redis.FlushAll()
	for i, answer := range answers {
		first := answer.Want(t, "status", "succeeded").Get("operation_id")
		idle(fmt.Sprint(i), fmt.Sprint("during-", i)).Want(t, "operation_id", first, "deduplicated", "true")
	}
	addNote("new", "k2").Want(t, "operation_id", id, "deduplicated", "true")
	addNote("new", "k3").Want(t, "error.code", "duplicate_suspected")
	wantCount(t, n.db, "notes", 23)

	heads := n.loggedHeads()
	export, _ := run(t, 0, "audit", "export")
	for _, source := range []string{"--catalog=postern.yaml", "--file=-"} {
		got, _ = runWithInput(t, export, 0, "audit", "verify", source, "--key", "audit.pub", "--anchor", heads[0], "--anchor", heads[len(heads)-1])
		wantText(t, got, "through "+cut+" were pruned", "record 1 is in the pruned part", "Anchored at record")
	}
	got, _ = run(t, 0, "audit", "verify", "--key", "audit.pub", "--anchor", heads[0], "--json")
	wantText(t, got, `"truncation_checked":false`, `"pruned_anchors":["`+heads[0])
	shorter := export[:strings.LastIndex(strings.TrimSpace(export), "\n")]
	got, _ = runWithInput(t, shorter, 1, "audit", "verify", "--file=-", "--key", "audit.pub", "--anchor", heads[len(heads)-1])
	wantText(t, got, "cut off")
}

func TestRotatingTheSigningKey(t *testing.T) {
	n := newNotebook(t, "sqlite:audit.db")
	onOldKey := n.start(t)
	run(t, 0, "keygen", "keys-2")
	n.WriteFile(t, "audit.pem", string(must(os.ReadFile("keys-2/audit.pem"))))
	onNewKey := n.start(t)

	onOldKey("a", "a").Want(t, "deduplicated", "false")
	onNewKey("a", "a").Want(t, "deduplicated", "true")
	onNewKey("b", "b").Want(t, "deduplicated", "false")
	onOldKey("b", "b").Want(t, "deduplicated", "true")
	wantCount(t, n.db, "notes", 2)
	run(t, 0, "audit", "verify", "--key", "audit.pub", "--key", "keys-2/audit.pub")
	for key, want := range map[string]string{"audit.pub": "record 2", "keys-2/audit.pub": "record 1"} {
		got, _ := run(t, 1, "audit", "verify", "--key", key)
		wantText(t, got, want, "not among the keys")
	}
}

func TestAPruneRetiresAnOldSigningKey(t *testing.T) {
	n := newNotebook(t, "sqlite:audit.db")
	n.brief(t)
	n.start(t)("a", "a").Want(t, "status", "succeeded")
	run(t, 0, "keygen", "keys-2")
	n.WriteFile(t, "audit.pem", string(must(os.ReadFile("keys-2/audit.pem"))))
	before := outlive(t)
	n.start(t)("c", "c").Want(t, "status", "succeeded")
	_, got := run(t, 1, "audit", "prune", "--before", before)
	wantText(t, got, "nothing was pruned", "not among the keys")
	got, _ = run(t, 0, "audit", "prune", "--before", before, "--key", "audit.pub")
	wantText(t, got, "Removed")
	run(t, 0, "audit", "verify", "--key", "keys-2/audit.pub")
}

func TestPruneNeverPrintsTheStoreOrCreatesOne(t *testing.T) {
	newNotebook(t, "sqlite:audit.db")
	closed := testbed.FreeAddr(t)
	for _, store := range []string{"postgres://u:hunter2@" + closed + "/db", "postgres://u:x@hunter2@" + closed + "/db", "mysql://u:hunter2@" + closed} {
		t.Setenv("POSTERN_PRUNE_STORE", store)
		for args, status := range map[string]int{"": 1, "--store " + store: 1, store: 2, "--help": 0} {
			if out, errs := run(t, status, strings.Fields("audit prune --older-than 1d "+args)...); strings.Contains(out+errs, "hunter2") {
				t.Errorf("got the password in %s%s", out, errs)
			}
		}
	}
	run(t, 1, "audit", "prune", "--older-than", "1d", "--store", "sqlite:typo.db")
	if _, err := os.Stat("typo.db"); err == nil {
		t.Error("a store was created")
	}
}

func TestRetentionIsTheLongestWindow(t *testing.T) {
	n := newNotebook(t, "sqlite:audit.db")
	for want, with := range map[time.Duration][3]string{48 * time.Hour: {"2d", "1h", "1m"}, 73 * time.Hour: {"2d", "3d", "1h"}} {
		n.configure(t, with[0], with[1], with[2])
		if got := must(catalog.Load(catalog.Source{File: "postern.yaml"})).Retention(); got != want {
			t.Errorf("%v: got %s, want %s", with, got, want)
		}
	}
	write(t, "postern.yaml", bothTools)
	if got := must(catalog.Load(catalog.Source{File: "postern.yaml"})).Retention(); got != 24*time.Hour {
		t.Errorf("got %s without a write section, want a day", got)
	}
}

func TestAWindowHoldsAsItWasWhenItsRecordWasMade(t *testing.T) {
	for window, keep := range map[string]time.Duration{
		"duplicates: {window: 2h}":            2*time.Hour + time.Minute,
		"budget: [{calls: 5, per: 3h}]":       3 * time.Hour,
		"approval: {by: 'true', expires: 4h}": 4 * time.Hour,
		"# write.key_ttl alone":               time.Hour + time.Minute,
	} {
		t.Run(keep.String(), func(t *testing.T) {
			n := newNotebook(t, "sqlite:audit.db")
			if !strings.HasPrefix(window, "duplicates") {
				window = "duplicates: false\n        " + window
			}
			n.WriteFile(t, "postern.yaml", fmt.Sprintf("%s        timeout: 1m\n        %s\n%s  key_ttl: 61m\n  approvals: {url: 'http://localhost/approvals', client: {id: pages}}\n",
				bothTools, window, n.WriteSections("redis://"+n.redis.Addr(), n.store)))
			began := time.Now().Truncate(time.Second)
			n.start(t)("note", "key")
			ended := time.Now().Add(time.Second)

			n.configure(t, "1s", "1ms", "1ms")
			var got string
			testbed.Eventually(t, "the new windows to pass", func() bool {
				got, _ = run(t, 1, "audit", "prune", "--older-than", "0s")
				return strings.Contains(got, "as it was when the record was made")
			})
			until := must(time.Parse(time.RFC3339, regexp.MustCompile(`until (\S+),`).FindStringSubmatch(got)[1]))
			if made := until.Add(-keep); made.Before(began) || made.After(ended) {
				t.Errorf("got %s, want it kept for %s", got, keep)
			}
			export, _ := run(t, 0, "audit", "export")
			wantText(t, export, `"text":"note"`)
		})
	}
}
