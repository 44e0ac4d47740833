package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/wait"
)

const tallyServices = `services:
  tally:
    description: Marks.
    type: "{{.Dialect}}"
    receipts: postern_receipts
    credentials:
      writer: {dsn: {env: WRITER_DSN}}
    write:
      add:
        does: Add a mark.
        credential: writer
        timeout: 4s
        duplicates: false
        args: {n: {type: integer}}
        sql: INSERT INTO marks (n) VALUES (:n)
`

func deployTally(t *testing.T, dialect harness.Dialect) *harness.Deployment {
	ddl := harness.Run(t, exec.Command(harness.Binary(t, "postern"), "ddl", "receipts", "--dialect", string(dialect))).Succeeded(t)
	db := harness.NewDatabase(t, dialect, ddl+"CREATE TABLE marks (n integer);")
	return harness.Deploy(t, harness.Options{Database: db, Services: tallyServices, Settings: map[string]any{"write.key_ttl": "1s"}})
}

var tallier = harness.Identity{Subject: "clerk", Scopes: []string{"tally:add"}}

// followChain starts `audit export --follow`, and returns it with its output.
func followChain(t *testing.T, d *harness.Deployment, args ...string) (*exec.Cmd, io.ReadCloser) {
	cmd := exec.CommandContext(t.Context(), harness.Binary(t, "postern"), append([]string{"audit", "export", "--follow"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = d.Dir, d.Write.Env, t.Output()
	out, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	return cmd, out
}

func TestABusyChainIsPrunedAndFollowed(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		d := deployTally(t, dialect)
		replicas := []harness.Client{d.Write.Start(t).As(t, tallier), d.Write.Start(t).As(t, tallier)}
		first := replicas[0].Call("tally_add", `{"n":0}`).Result(t).Get("operation_id").Text()
		d.Database.Query(t, "INSERT INTO postern_receipts (operation_id, voided, created_at) VALUES ('op_void', 1, '2020-01-01 00:00:00')")

		ctx, quiet := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		var sent atomic.Int64
		defer callers.Wait()
		defer quiet()
		for caller := range 3 {
			callers.Go(func() {
				for wait.For(ctx, time.Second/5) {
					replicas[caller%2].Call("tally_add", harness.JSONf(`{"n":%d}`, sent.Add(1)))
				}
			})
		}
		// collect runs the follower until it has printed a text, and then stops it.
		var collected strings.Builder
		collect := func(until string, meanwhile func()) {
			cmd, out := followChain(t, d, "--cursor", "cursor")
			meanwhile()
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if collected.WriteString(lines.Text() + "\n"); until != "" && strings.Contains(lines.Text(), until) {
					harness.Must(t, cmd.Process.Signal(syscall.SIGTERM))
					until = ""
				}
			}
			harness.Must(t, cmd.Wait())
		}
		testbed.Eventually(t, "the callers to write", func() bool { return sent.Load() > 6 })
		before := time.Now().Format(time.RFC3339Nano)
		after := replicas[0].Call("tally_add", `{"n":-1}`).Result(t).Get("operation_id").Text()
		collect(after, func() {})

		prune := func(more ...string) harness.Exit {
			return d.Postern(t, append([]string{"audit", "prune", "--before", before}, more...)...)
		}
		receiptsOf := func(id string) string {
			return "SELECT count(*) FROM postern_receipts WHERE operation_id = '" + id + "'"
		}
		collect(`"event":"checkpoint"`, func() {
			var planned string
			testbed.Eventually(t, "the windows to pass", func() bool {
				planned = prune("--dry-run").Stdout
				return !strings.Contains(planned, "Stopped")
			})
			d.Database.Want(t, receiptsOf(first), "1")
			done := prune().Succeeded(t)
			if strings.ReplaceAll(planned, "Would remove", "Removed") != done {
				t.Errorf("got %s after a dry run's %s", done, planned)
			}
			wantText(t, done, "from postern_receipts, under tally.writer", "1 void receipt")
			t.Log(done)
		})
		for id, want := range map[string]string{first: "0", after: "1", "op_void": "1"} {
			d.Database.Want(t, receiptsOf(id), want)
		}
		d.WriteFile(t, "collected.jsonl", collected.String())
		cursor := strings.TrimSpace(readFile(t, d.Dir, "cursor"))
		wantNoText(t, d.Postern(t, "audit", "verify", "--key", "keys/audit.pub", "--file", "collected.jsonl", "--anchor", cursor).Succeeded(t), "were pruned")
		wantText(t, d.Verify(t).Succeeded(t), "were pruned")
		wantText(t, d.Postern(t, "audit", "export", "--follow", "--after", "1").Failed(t), "a prune has removed record 2")
		wantText(t, d.Postern(t, "audit", "prune", "--older-than", "0s", "--dry-run").Failed(t), "Stopped: records from before")

		seq, _, _ := strings.Cut(cursor, ":")
		cmd, out := followChain(t, d, "--after", seq)
		line, err := bufio.NewReader(out).ReadString('\n')
		harness.Must(t, err)
		last, _ := strconv.Atoi(seq)
		wantText(t, line, fmt.Sprintf(`"seq":%d,`, last+1))
		harness.Must(t, out.Close())
		harness.Must(t, cmd.Wait())

		harness.Must(t, os.WriteFile(filepath.Join(d.Dir, "cursor"), nil, 0o600))
		wantText(t, d.Postern(t, "audit", "export", "--cursor", "cursor").Failed(t), "is no cursor")
	})
}

func TestReceiptsThatAPruneMustLeave(t *testing.T) {
	t.Parallel()
	d := deployTally(t, harness.PostgreSQL)
	db := d.Database
	db.Query(t, "REVOKE DELETE ON postern_receipts FROM "+db.Name+"_writer; GRANT DELETE ON postern_receipts TO "+db.Name+"_reader")
	client := d.Write.Start(t).As(t, tallier)
	old := client.Call("tally_add", `{"n":0}`).Result(t).Get("operation_id").Text()
	prune := []string{"audit", "prune", "--before", time.Now().Format(time.RFC3339Nano)}
	young := client.Call("tally_add", `{"n":1}`).Result(t).Get("operation_id").Text()
	// The database's clock may say anything of a receipt whose operation is in the chain.
	db.Query(t, fmt.Sprintf(`INSERT INTO postern_receipts SELECT '%s-' || n, 0, now() - interval '1 year' FROM generate_series(1, 1200) n;
		INSERT INTO postern_receipts VALUES ('%s-undo', 0, now() - interval '1 year')`, old, young))
	var refused string
	testbed.Eventually(t, "the windows to pass", func() bool {
		refused = d.Postern(t, prune...).Failed(t)
		return !strings.Contains(refused, "may bear on a write")
	})
	wantText(t, refused, "Removed", "old receipts stay", "permission denied", "POSTERN_PRUNE_RECEIPTS_TALLY")
	wantNoText(t, refused, "correct-horse")

	// Another chain's receipt shows by being younger than records that remain.
	d.Write.Env = append(d.Write.Env, "POSTERN_PRUNE_RECEIPTS_TALLY="+db.Reader)
	db.Query(t, "INSERT INTO postern_receipts VALUES ('op_zzzzzzzzzzzz', 0, now() + interval '3 hours')")
	wantText(t, d.Postern(t, prune...).Failed(t), "may serve another chain")
	db.Want(t, "SELECT count(*) FROM postern_receipts", "1204")

	db.Query(t, "DELETE FROM postern_receipts WHERE operation_id = 'op_zzzzzzzzzzzz'")
	wantText(t, d.Postern(t, append(prune, "--json")...).Succeeded(t), `"removed":1201`)
	db.Want(t, "SELECT count(*) FROM postern_receipts WHERE operation_id LIKE '"+young+"%'", "2")
}
