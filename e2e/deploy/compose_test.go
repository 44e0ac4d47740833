package deploy

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// deployCompose changes only addresses and the keys' folder.
func deployCompose(t *testing.T) (*harness.Deployment, *testbed.PostgresServer) {
	t.Helper()
	services := composeServices(t)
	postgres := newPostgres(t, services["postgres"])
	redis := testbed.Redis(t, services["redis"].Command[1:]...)

	d := harness.Deploy(t, harness.Options{RedisURL: "unused", AuditStore: "unused"})
	addresses := strings.NewReplacer("@postgres:5432", "@"+postgres.Addr(), "@redis:6379", "@"+redis.Addr())
	for name, role := range map[string]*harness.Role{"read": d.Read, "write": d.Write} {
		role.Env = nil
		for variable, value := range services[name].Environment {
			role.Env = append(role.Env, variable+"="+addresses.Replace(value))
		}
	}
	const listeners = "\n  listen: {env: LISTEN}\n  admin: {env: ADMIN}"
	d.WriteFile(t, "postern.yaml", strings.NewReplacer(
		"http://localhost:8180/realms/postern", d.Provider.URL,
		"http://localhost:8080/read/mcp", d.Read.URL+listeners,
		"http://localhost:8081/write/mcp", d.Write.URL+listeners,
		"/var/lib/postern/", "",
	).Replace(readFile(t, path(t, "compose/postern.yaml"))))
	return d, postgres
}

func TestAReadAndAWriteSucceedUnderTheRoles(t *testing.T) {
	t.Parallel()
	d, postgres := deployCompose(t)
	clerk := harness.Identity{Subject: "clerk", Groups: []string{"finance"}}
	read, write := d.Read.Start(t), d.Write.Start(t)

	write.As(t, clerk).Call("billing_record_payment", `{"invoice_id":1,"cents":2000}`).Result(t).Want(t, "status", `"succeeded"`)
	write.As(t, clerk).Call("billing_record_payment", `{"invoice_id":1,"cents":10001}`).Error(t, "rejected")
	read.As(t, clerk).Call("billing_find_unpaid_invoices", `{}`).Result(t).Want(t, "sums.due_cents", "66000")
	if got := postgres.Query(t, "billing", "SELECT cents, clerk, (SELECT count(*) FROM postern_receipts) FROM payments"); got != "2000|clerk|1" {
		t.Errorf("got the payments and receipts %q, want one of each", got)
	}
	d.Verify(t).Succeeded(t)
	for _, server := range []*harness.Server{read, write} {
		if strings.Contains(server.Output(), `"level":"WARN"`) {
			t.Errorf("%s warns of its configuration:\n%s", server.URL, server.Output())
		}
	}

	// The proof that the reader passed can fail here.
	postgres.Exec(t, "billing", "GRANT postern_writer TO postern_reader")
	if refusal := d.Read.Refusal(t); !strings.Contains(refusal, "payments") {
		t.Errorf("the read server refused for another reason: %s", refusal)
	}
}

func TestTheRealmAndThePortsMatchTheCatalog(t *testing.T) {
	t.Parallel()
	var catalog struct {
		Auth        struct{ Issuers []struct{ URL string } }
		Read, Write struct{ URL string }
	}
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, path(t, "compose/postern.yaml"))), &catalog))
	services, realm := composeServices(t), harness.JSON(readFile(t, path(t, "compose/realm.json")))

	issuer := services["keycloak"].Environment["KC_HOSTNAME"] + "/realms/" + realm.Get("realm").Text()
	if got := catalog.Auth.Issuers[0].URL; got != issuer {
		t.Errorf("the catalog's issuer is %s, and Keycloak's %s", got, issuer)
	}
	published := map[string]string{"keycloak": issuer, "read-relay": catalog.Read.URL, "write-relay": catalog.Write.URL}
	for name, service := range services {
		var want []string
		if address, err := url.Parse(published[name]); err == nil && address.Port() != "" {
			want = []string{"127.0.0.1:" + address.Port() + ":" + address.Port()}
		}
		if !slices.Equal(service.Ports, want) {
			t.Errorf("%s publishes %q, want %q", name, service.Ports, want)
		}
	}
	for i, audience := range []string{catalog.Read.URL, catalog.Write.URL} {
		mapper := realm.Get("clients").List()[i].Get("protocolMappers.0.config")
		if !strings.Contains(string(mapper), `"included.custom.audience":"`+audience+`"`) {
			t.Errorf("client %d lacks the audience %s: %s", i, audience, mapper)
		}
	}
}

func TestTheReadServerIsKeptApart(t *testing.T) {
	t.Parallel()
	services := composeServices(t)
	read := services["read"]
	if len(read.Environment) != 1 || len(read.Volumes) != 1 {
		t.Errorf("the read server has more than its login and the catalog: %+v", read)
	}
	networks := services[strings.TrimPrefix(read.NetworkMode, "service:")].Networks
	if !slices.Equal(networks, []string{"read"}) || slices.Contains(services["redis"].Networks, "read") {
		t.Errorf("the read server is on %q, and Redis on %q", networks, services["redis"].Networks)
	}
}
