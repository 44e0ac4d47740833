package reload_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/reload"
)

type generation struct {
	tools   string
	timeout time.Duration
	closes  atomic.Int32
}

func (g *generation) Drain() time.Duration { return g.timeout }
func (g *generation) Close()               { g.closes.Add(1) }

// site is a catalog that includes services/*.yaml, and what was built of it.
type site struct {
	*reload.Live[*generation]
	t   *testing.T
	dir string

	mu      sync.Mutex
	built   []*generation
	log     strings.Builder
	failure error
}

const root = "read: {url: https://mcp.example.com/read}\ninclude: [services/*.yaml]\n"

func service(name, timeout string) string {
	return fmt.Sprintf("services: {%s: {type: sqlite, credentials: {c: {dsn: x.db}}, read: {t: {does: Test., credential: c, timeout: %s, sql: SELECT 1}}}}\n", name, timeout)
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir()}
	must(t, os.Mkdir(s.path("services"), 0o700))
	s.save("postern.yaml", root)
	s.save("services/a.yaml", service("a", "1m"))
	var err error
	s.Live, err = reload.Start(t.Context(), reload.Options[*generation]{
		Source: catalog.Source{File: s.path("postern.yaml")}, Fixed: (*catalog.Catalog).FixedForRead, Build: s.build, Logger: slog.New(slog.NewTextHandler(s, nil)),
	})
	must(t, err)
	t.Cleanup(func() {
		s.Close()
		for i, g := range s.built {
			if closes := g.closes.Load(); closes != 1 {
				t.Errorf("generation %d was closed %d times", i, closes)
			}
		}
	})
	return s
}

func (s *site) build(_ context.Context, c *catalog.Catalog, _ *generation) (*generation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		return nil, s.failure
	}
	g := &generation{}
	for _, t := range c.ReadTools() {
		g.tools, g.timeout = strings.TrimSpace(g.tools+" "+t.Name), max(g.timeout, t.Timeout)
	}
	s.built = append(s.built, g)
	return g, nil
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }
func (s *site) save(name, text string)  { must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600)) }

// after lets time pass, and then checks what serves and how much was logged.
func (s *site) after(d time.Duration, tools string, reloads, refusals int) {
	s.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Use(func(g *generation) {
		s.t.Helper()
		if log := s.log.String(); g.tools != tools || strings.Count(log, reload.Reloaded) != reloads || strings.Count(log, reload.Refused) != refusals {
			s.t.Fatalf("%q serves, want %q with %d reloads and %d refusals in:\n%s", g.tools, tools, reloads, refusals, log)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const enough = 3 * time.Second

func watched(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		go s.Watch(t.Context())
		test(t, s)
	})
}

func TestFilesThatChangeAppearAndGoAreFollowed(t *testing.T) {
	watched(t, func(t *testing.T, s *site) {
		s.save("services/.a.yaml", "an editor's")
		s.save("services/a.yaml", service("a", "1m"))
		s.after(enough, "a_t", 0, 0)
		s.save("services/b.yaml", service("b", "1m"))
		s.after(enough, "a_t b_t", 1, 0)
		s.save("services/b.yaml", service("c", "1m"))
		s.after(enough, "a_t c_t", 2, 0)

		// An editor moves the file away, and then its draft into place.
		must(t, os.Rename(s.path("services/b.yaml"), s.path("backup")))
		s.after(time.Second, "a_t c_t", 2, 0)
		s.save("draft", service("d", "1m"))
		must(t, os.Rename(s.path("draft"), s.path("services/b.yaml")))
		s.after(enough, "a_t d_t", 3, 0)

		must(t, os.Remove(s.path("services/a.yaml")))
		s.after(enough, "d_t", 4, 0)
		s.save("services/b.yaml", service("e", "1m"))
		must(t, s.Reload(t.Context()))
		s.after(enough, "e_t", 5, 0)
	})
}

func TestAFileThatIsStillBeingWrittenIsNotServed(t *testing.T) {
	watched(t, func(_ *testing.T, s *site) {
		text := root
		for _, line := range []string{"services:\n", "  b:\n", "    type: sqlite\n", "    credentials: {c: {dsn: x.db}}\n", "    read:\n",
			"      one: {does: Test., credential: c, sql: SELECT 1}\n", "      two: {does: Test., credential: c, sql: SELECT 2}\n"} {
			text += line
			s.save("postern.yaml", text)
			s.after(1500*time.Millisecond, "a_t", 0, 0)
		}
		s.after(enough, "b_one b_two a_t", 1, 0)
	})
}

func TestAFailureIsLoggedOnceAndCanBeMended(t *testing.T) {
	watched(t, func(t *testing.T, s *site) {
		s.save("services/a.yaml", "services: [")
		s.after(3*time.Minute, "a_t", 0, 1)
		s.save("services/a.yaml", service("b", "1m"))
		s.after(enough, "b_t", 1, 1)
		must(t, os.Remove(s.path("postern.yaml")))
		s.after(enough, "b_t", 1, 2)

		s.fail(errors.New("a secret is missing"))
		s.save("postern.yaml", root)
		s.save("services/a.yaml", service("c", "1m"))
		s.after(3*time.Minute, "b_t", 1, 3)
		s.fail(nil)
		s.after(time.Minute, "c_t", 2, 3)
	})
}

func TestWhatNeedsARestartRefusesTheReload(t *testing.T) {
	s := newSite(t)
	s.save("postern.yaml", strings.Replace(root, "/read}", `/other, listen: ":1"}`, 1))
	err := s.Reload(t.Context())
	for _, want := range []string{"postern.yaml:1:13: `read.url` has changed, which needs a restart", "`read.listen`"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.save("postern.yaml", "# Moved down.\n"+strings.Replace(root, "/read}", "/read, access_log: false}", 1))
	must(t, s.Reload(t.Context()))
}

func TestABuildThatWasCutShortIsNotServed(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Reload(ctx); !errors.Is(err, context.Canceled) || s.built[0].closes.Load() != 0 {
		t.Errorf("got %v", err)
	}
	s.Close()
	if s.Reload(t.Context()) == nil || s.Use(func(*generation) {}) {
		t.Error("a closed server reloads or serves")
	}
}

func TestAnOldGenerationLastsAsLongAsItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, finish := newSite(t), make(chan struct{})
		go s.Use(func(*generation) { <-finish })
		synctest.Wait()
		s.save("services/a.yaml", service("b", "1s"))
		must(t, s.Reload(t.Context()))
		s.after(time.Hour, "b_t", 1, 0)
		if s.built[0].closes.Load() != 0 || s.Drain() != time.Minute {
			t.Errorf("with a call in flight it was closed %d times, and the drain is %s", s.built[0].closes.Load(), s.Drain())
		}
		close(finish)
		synctest.Wait()
		if s.built[0].closes.Load() != 1 || s.Drain() != time.Second {
			t.Errorf("with no call in flight it was closed %d times, and the drain is %s", s.built[0].closes.Load(), s.Drain())
		}
	})
}

func TestNoCallMeetsAClosedGeneration(t *testing.T) {
	s := newSite(t)
	var done atomic.Bool
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			for !done.Load() {
				var closes int32
				if !s.Use(func(g *generation) { closes = g.closes.Load() }) || closes > 0 {
					t.Error("a call was turned away, or ran on a closed generation")
					return
				}
			}
		})
	}
	for range 100 {
		if err := s.Reload(t.Context()); err != nil {
			t.Error(err)
		}
	}
	done.Store(true)
	callers.Wait()
}

func BenchmarkUse(b *testing.B) {
	file := filepath.Join(b.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(service("a", "1s")), 0o600); err != nil {
		b.Fatal(err)
	}
	live, err := reload.Start(b.Context(), reload.Options[*generation]{Source: catalog.Source{File: file}, Build: (&site{}).build})
	if err != nil {
		b.Fatal(err)
	}
	defer live.Close()
	for b.Loop() {
		live.Use(func(*generation) {})
	}
}
