package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	reloaded      = "reloaded the catalog"
	reloadRefused = "cannot reload the catalog"
)

// hangUp sends SIGHUP, and waits for one more line with the text.
func hangUp(t *testing.T, s *harness.Server, text string) {
	t.Helper()
	before := strings.Count(s.Output(), text)
	s.Signal(syscall.SIGHUP)
	s.Await(t, text, func() bool { return strings.Count(s.Output(), text) > before })
}

func wantMetric(t *testing.T, s *harness.Server, pattern string) {
	t.Helper()
	if scraped := harness.Get(nil, s.Admin+"/metrics").Body; !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(string(scraped)) {
		t.Errorf("no metric matches %s in:\n%s", pattern, scraped)
	}
}

// awaitSessions waits until the server holds so many connections under a login of the database, or fewer.
func awaitSessions(t *testing.T, db *harness.Database, login string, most int) {
	t.Helper()
	testbed.Eventually(t, "the old connections to close", func() bool {
		return db.Query(t, fmt.Sprintf("SELECT count(*) <= %d FROM pg_stat_activity WHERE usename = '%s_%s'", most, db.Name, login)) == "t"
	})
}

func TestAWriteInFlightOutlastsItsTool(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	server := s.Write.Start(t)
	client := server.As(t, clerk)
	reply := s.holdPayment(t, client)

	s.SetServices(t, readTools(listNotes))
	hangUp(t, server, reloaded)
	wantTools(t, client.Tools(t), "postern_get_operation")
	client.Call("postern_get_operation", `{"idempotency_key":"first"}`).Result(t).Want(t, "status", `"running"`)
	s.wantPayments(t, 0)
	s.release(t)
	reply().Result(t).Want(t, "result.cents", "500")
	awaitSessions(t, s.Database, "writer", 0)

	s.SetServices(t, fixture(t, "shop.yaml"))
	hangUp(t, server, reloaded)
	client.Call("shop_pay", keyedPayment).Result(t).Want(t, "deduplicated", "true")
	s.wantPayments(t, 1)
	s.wantAttempts(t, 1)
	s.Verify(t).Succeeded(t)
}

func TestAReadInFlightOutlastsItsToolAndASignalToStop(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, notes+`
		CREATE FUNCTION held() RETURNS integer LANGUAGE plpgsql AS $$
		BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = current_database() || ' opens') LOOP
				PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
			END LOOP;
			RETURN 7;
		END $$;`)
	d := harness.Deploy(t, harness.Options{Database: db, Services: readTools(map[string]string{"held": "sql: SELECT held() AS n"})})
	server := d.Read.Start(t)
	client := server.As(t, analyst)
	reply := client.Go("db_held", `{}`)
	const sleeping = "FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND usename = current_database() || '_reader' AND query LIKE '%held()%'"
	testbed.Eventually(t, "the read to reach the database", func() bool { return db.Query(t, "SELECT count(*) "+sleeping) == "1" })

	d.SetServices(t, replace(t, readTools(listNotes), "60s", "1s"))
	hangUp(t, server, reloaded)
	wantTools(t, client.Tools(t), "db_notes")
	server.Signal(syscall.SIGTERM)
	server.AwaitLog(t, "draining").Want(t, "at_most", `"1m10s"`)

	db.Query(t, `SELECT set_config('application_name', current_database() || ' opens', false);
		DO $$ BEGIN WHILE EXISTS (SELECT `+sleeping+`) LOOP PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP; END $$`)
	reply().Result(t).Want(t, "items.0.n", "7")
	if status := server.Wait(t); status != 0 {
		t.Errorf("got exit status %d", status)
	}
}

func TestAConfigMapsLinkSwapIsFollowed(t *testing.T) {
	t.Parallel()
	d := harness.Deploy(t, harness.Options{Database: harness.NewDatabase(t, harness.SQLite, notes), Services: readTools(listNotes)})
	in := func(path ...string) string { return filepath.Join(d.Dir, filepath.Join(path...)) }
	root, services := readFile(t, in("postern.yaml")), readFile(t, in("services.yaml"))
	// As a kubelet does it.
	project := func(revision, services string) {
		harness.Must(t, os.Mkdir(in(revision), 0o700))
		d.WriteFile(t, revision+"/postern.yaml", root)
		d.WriteFile(t, revision+"/services.yaml", services)
		harness.Must(t, os.Symlink(revision, in("..data_tmp")))
		harness.Must(t, os.Rename(in("..data_tmp"), in("..data")))
	}
	project("..1", services)
	for _, name := range []string{"postern.yaml", "services.yaml"} {
		harness.Must(t, os.Remove(in(name)))
		harness.Must(t, os.Symlink("..data/"+name, in(name)))
	}
	server := d.Read.Start(t)
	wantTools(t, server.As(t, analyst).Tools(t), "db_notes")

	project("..2", replace(t, services, "notes:", "memos:"))
	harness.Must(t, os.RemoveAll(in("..1")))
	server.AwaitLog(t, reloaded)
	server.As(t, analyst).Call("db_memos", `{}`).Result(t).Want(t, "items.0.id", "1")
}

func TestAFailedReloadLeavesTheOldCatalogServing(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, notes)
	sound := readTools(listNotes)
	d := harness.Deploy(t, harness.Options{Database: db, Services: sound})
	d.Read.Env = append(d.Read.Env, "OTHER_DSN="+db.Writer)
	server := d.Read.Start(t)
	client := server.As(t, analyst)
	wantMetric(t, server, `postern_catalog_stale{.*} 0`)

	for _, c := range []struct{ old, with, reason string }{
		{"sql:", "sqll:", "did you mean `sql`?"},
		{"READER_DSN", "NO_SUCH_DSN", "NO_SUCH_DSN is unset"},
		{"READER_DSN", "OTHER_DSN", "the credential db.reader"},
	} {
		d.SetServices(t, replace(t, replace(t, sound, "notes:", "memos:"), c.old, c.with))
		hangUp(t, server, c.reason)
		server.AwaitLog(t, reloadRefused, c.reason)
		client.Call("db_notes", `{}`).Result(t).Want(t, "items.0.id", "1")
		wantMetric(t, server, `postern_catalog_stale{.*} 1`)
	}
	awaitSessions(t, db, "writer", 0)
	wantMetric(t, server, `postern_catalog_reloads_total{.*result="failed".*} [3-9]`)

	d.SetServices(t, sound)
	d.SetSettings(t, map[string]any{"read.url": "https://mcp.example.com/moved"})
	hangUp(t, server, "`read.url` has changed, which needs a restart")
	d.SetSettings(t, nil)
	hangUp(t, server, reloaded)
	wantMetric(t, server, `postern_catalog_stale{.*} 0`)
}

func TestReloadsUnderLoadLoseNoCallAndLeakNoConnection(t *testing.T) {
	t.Parallel()
	const callers, reloads = 2, 20
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	read, write := s.Read.Start(t), s.Write.Start(t)
	reader, writer := read.As(t, clerk), write.As(t, clerk)
	var sent atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	stop := func() { done.Store(true); load.Wait() }
	defer stop()
	for range callers {
		load.Go(func() {
			for !done.Load() {
				payment := harness.JSONf(`{"order_id":1,"cents":%d}`, sent.Add(1))
				for _, reply := range []harness.Reply{writer.Call("shop_pay", payment), reader.Call("shop_get_order", `{"id":1}`)} {
					if reply.Status != http.StatusOK || reply.Body.Get("result.structuredContent") == "" {
						t.Errorf("a call was lost: %+v", reply)
					}
				}
			}
		})
	}
	for range reloads {
		before := sent.Load()
		hangUp(t, read, reloaded)
		hangUp(t, write, reloaded)
		testbed.Eventually(t, "another call", func() bool { return sent.Load() > before })
	}
	stop()
	total := strconv.FormatInt(sent.Load(), 10)
	s.Database.Want(t, "SELECT count(*), count(DISTINCT cents) FROM payments", total+"|"+total)
	awaitSessions(t, s.Database, "reader", 2*callers)
	awaitSessions(t, s.Database, "writer", 2*callers)
	s.Verify(t).Succeeded(t)
}

func TestServicesNarrowEachServerThroughAReload(t *testing.T) {
	t.Parallel()
	const other = `
  payroll:
    type: postgres
    credentials: {reader: {dsn: {env: PAYROLL_READER_DSN}}, writer: {dsn: {env: PAYROLL_WRITER_DSN}}}
    read: {staff: {does: List the staff., credential: reader, sql: SELECT id FROM staff ORDER BY id}}
    write: {hire: {does: Hire someone., credential: writer, sql: INSERT INTO staff DEFAULT VALUES}}
`
	s := newShop(t, harness.PostgreSQL, harness.Options{Login: true, Settings: map[string]any{
		"login.clients.app": map[string]any{"name": "An app", "redirect_uris": []string{"http://127.0.0.1/callback"}},
	}})
	services := fixture(t, "shop.yaml") + other
	s.SetServices(t, services)
	wantText(t, s.Write.Refusal(t), "PAYROLL_WRITER_DSN")
	s.Write.Args = []string{"--services", "shop,payrol"}
	wantText(t, s.Write.Refusal(t), "did you mean `payroll`?")

	for _, role := range []*harness.Role{s.Read, s.Write, s.Login} {
		role.Args = []string{"--services", "shop"}
	}
	read, write, login := s.Read.Start(t), s.Write.Start(t), s.Login.Start(t)
	// offers reports whether a sign-in for the scope is sent on to the provider.
	offers := func(scope string) bool {
		client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		return strings.HasPrefix(harness.Get(client, login.URL+"/authorize?"+url.Values{
			"client_id": {"app"}, "redirect_uri": {"http://127.0.0.1/callback"}, "response_type": {"code"}, "state": {"s"},
			"code_challenge": {strings.Repeat("A", 43)}, "code_challenge_method": {"S256"}, "resource": {s.Read.URL}, "scope": {scope},
		}.Encode()).Header.Get("Location"), s.Provider.URL+"/")
	}
	if offers("shop:new") {
		t.Error("postern-login offers a scope that the catalog lacks")
	}

	s.SetServices(t, replace(t, replace(t, services, "shop:books", "shop:new"), "      pay:\n", "      pay:\n        scope: shop:newer\n"))
	for side, server := range map[string]*harness.Server{"read": read, "write": write} {
		hangUp(t, server, reloaded)
		metadata := replace(t, server.URL, "/"+side+"/", "/.well-known/oauth-protected-resource/"+side+"/")
		scopes := string(harness.Get(nil, metadata).WantStatus(t, http.StatusOK).Body.Get("scopes_supported"))
		wantText(t, scopes, "shop:new")
		wantNoText(t, scopes, "payroll:")
	}
	hangUp(t, login, reloaded)
	if own, other := offers("shop:new"), offers("payroll:read"); !own || other {
		t.Errorf("postern-login offers the new scope: %t, and another service's: %t", own, other)
	}
}
