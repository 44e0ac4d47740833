// Package faults holds real write servers to their guarantees while things
// break. A Cluster is replicas in front of backends that log every effect. It
// remembers each call's answer and what people did, and Check compares those
// with the effects and the audit chain.
//
//	c := faults.New(t, faults.Options{Replicas: 2})
//	load := c.Load(seed, 8)
//	// Break something, and mend it.
//	load.Stop()
//	c.Check(t)
//
// The importer's TestMain must close harness.Suite.
package faults

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/template"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The names of the links to the stores. A backend's link has the backend's name.
const (
	RedisLink = "redis"
	AuditLink = "audit"
)

// DefaultLease is short, but longer than a loaded machine keeps a replica waiting.
const DefaultLease = 2 * time.Second

// Options describe a cluster. The zero value works.
type Options struct {
	// Redis is a URL, and defaults to that of a new server.
	Redis string
	// Audit is a DSN, and defaults to an AuditStore on the shared PostgreSQL server.
	Audit string
	// Backends defaults to AllBackends.
	Backends []Backend
	// Replicas is how many to start with, by default one.
	Replicas int
	// Lease, Wait and Timeout default to DefaultLease, 1 s and 10 s. Timeout is each tool's.
	Lease, Wait, Timeout time.Duration
	// Links names the connections that go through a Link. Each must have one host.
	Links []string
	// Pages, if set, signs a person in at the pages. Each tool then has an `about` and an approval.
	Pages func(t testing.TB, link, name string) harness.Session
	// Pooler, if set, stands before the shared PostgreSQL server, behind any Link.
	Pooler *testbed.Pooler
	// Settings sets keys of the catalog by path, such as "write.redis".
	Settings map[string]any
	// Include is one more catalog file.
	Include string
	// Env is added to the environment of every replica and command.
	Env []string
}

// Cluster is a deployment of write servers. Its methods that take no testing.TB
// are safe in any goroutine.
type Cluster struct {
	*harness.Deployment
	// Databases holds the SQL backends.
	Databases map[Backend]*harness.Database
	// Links holds those that Options named.
	Links map[string]*Link

	options Options
	api     *api
	pages   string
	logins  atomic.Pointer[logins]
	// undoTried holds the tasks that Operate has asked to have undone.
	undoTried map[string]bool
	approvals approvals
	edited    bool

	mu        sync.Mutex
	replicas  []*Replica
	answers   []Answer
	decisions []Decision
	pauses    []Pause
	erasures  []Erasure
}

//go:embed services.yaml
var servicesText string

var servicesTemplate = template.Must(template.New("services").Parse(servicesText))

func (c *Cluster) services(t testing.TB, edition Edition) string {
	t.Helper()
	var text strings.Builder
	harness.Must(t, servicesTemplate.Execute(&text, struct {
		Options
		Edition Edition
	}{c.options, edition}))
	return text.String()
}

// New starts a cluster.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Backends == nil {
		options.Backends = AllBackends
	}
	if options.Audit == "" {
		options.Audit = AuditStore(t, harness.Postgres(t))
	}
	if options.Redis == "" {
		options.Redis = testbed.Redis(t).URL()
	}
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	c := &Cluster{options: options, Databases: map[Backend]*harness.Database{}, Links: map[string]*Link{}, undoTried: map[string]bool{}}
	c.approvals.unstarted = map[string]bool{}
	c.api = startAPI(t, c.isCallers)
	c.deploy(t)
	c.Write.Env = append(c.Write.Env, "token_url="+c.api.url+"/token", "token_secret=the-clients-secret")
	for _, backend := range options.Backends {
		c.Write.Env = append(c.Write.Env, fmt.Sprintf("%s_url=%s", backend, c.route(t, string(backend), c.startBackend(t, backend))))
	}
	c.Write.Env = append(c.Write.Env, options.Env...)
	for range max(options.Replicas, 1) {
		c.Start(t)
	}
	c.SignIn(t)
	return c
}

func (c *Cluster) deploy(t testing.TB) {
	t.Helper()
	settings := map[string]any{
		"write.lease": cmp.Or(c.options.Lease, DefaultLease).String(),
		"write.wait":  cmp.Or(c.options.Wait, time.Second).String(),
	}
	if c.options.Include != "" {
		settings["include"] = []string{"services.yaml", "included.yaml"}
	}
	var provider *harness.Provider
	if c.options.Pages != nil {
		provider = harness.StartProvider(t)
		maps.Copy(settings, c.servePages(t, provider))
	}
	maps.Copy(settings, c.options.Settings)
	c.Deployment = harness.Deploy(t, harness.Options{
		Services: c.services(t, Original), Settings: settings, Provider: provider,
		RedisURL: c.route(t, RedisLink, c.options.Redis), AuditStore: c.route(t, AuditLink, c.options.Audit),
	})
	c.WriteFile(t, "included.yaml", c.options.Include)
}

// route returns the address by which replicas reach a store or a backend.
func (c *Cluster) route(t testing.TB, name, address string) string {
	t.Helper()
	if c.options.Pooler != nil {
		address = c.options.Pooler.Route(address)
	}
	if !slices.Contains(c.options.Links, name) {
		return address
	}
	parsed, err := url.Parse(address)
	harness.Must(t, err)
	c.Links[name] = NewLink(t, parsed.Host)
	parsed.Host = c.Links[name].Addr()
	return parsed.String()
}

// AuditStore creates a chain's tables in a new database, and returns the DSN of
// a role that may only select from them and insert into them. Erase uses another.
func AuditStore(t testing.TB, server *testbed.PostgresServer) string {
	t.Helper()
	name := server.NewDatabase(t)
	server.Exec(t, name, ddl(t, "audit", "postgres")+fmt.Sprintf(`
		CREATE ROLE %[1]s_audit LOGIN;
		CREATE ROLE %[1]s_prune LOGIN IN ROLE %[1]s_audit;
		REVOKE ALL ON DATABASE %[1]s FROM PUBLIC;
		GRANT CONNECT ON DATABASE %[1]s TO %[1]s_audit;
		REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		GRANT SELECT, INSERT ON postern_audit, postern_audit_marks, postern_audit_parts TO %[1]s_audit;
		GRANT DELETE ON postern_audit, postern_audit_marks, postern_audit_parts TO %[1]s_prune;
		GRANT UPDATE (subject, email) ON postern_audit TO %[1]s_prune;`, name))
	return server.DSN(name+"_audit", name)
}

func ddl(t testing.TB, what, dialect string) string {
	t.Helper()
	return harness.Run(t, exec.Command(harness.Binary(t, "postern"), "ddl", what, "--dialect", dialect)).Succeeded(t)
}
