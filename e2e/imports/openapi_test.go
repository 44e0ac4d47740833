package imports

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const apiSecret = "api-secret"

func TestOpenAPIDocumentsBecomeWorkingTools(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file       string
		operations int
	}{
		{"openapi/petstore/openapi.yaml", 19},
		{"openapi/notion/notion-openapi.json", 24},
		{"openapi/gitea/swagger.v1.json", 485},
	} {
		t.Run(strings.Split(c.file, "/")[1], func(t *testing.T) {
			t.Parallel()
			importAndCall(t, testbed.PublicData(t, c.file), c.operations)
		})
	}
}

// The public documents use few of the ways to spell a value.
func TestOpenAPIStylesMakeValidRequests(t *testing.T) {
	t.Parallel()
	file, err := filepath.Abs("../../cmd/postern/internal/importer/openapi/testdata/styles.yaml")
	harness.Must(t, err)
	importAndCall(t, file, 11)
}

func importAndCall(t *testing.T, file string, operations int) {
	routes := routesOf(t, file)
	api := startRecorder(t, routes)
	d := harness.Deploy(t, harness.Options{Services: "services: {}", AuditStore: "sqlite:" + filepath.Join(t.TempDir(), "audit.db")})
	imported := d.Postern(t, "import", "openapi", file, "--all", "--service", "api", "--server", api.url)
	catalog := imported.Succeeded(t)
	d.WriteFile(t, "services.yaml", catalog)
	d.Postern(t, "check", "-c", "services.yaml").Succeeded(t)

	uncalled := map[*route]bool{}
	for _, r := range routes {
		uncalled[r] = true
	}
	if len(routes) != operations {
		t.Fatalf("the document has %d operations, want %d", len(routes), operations)
	}

	scopes := []string{"api:read"}
	for _, name := range harness.JSON(d.Postern(t, "import", "openapi", file, "--json", "--filter", "write").Succeeded(t)).Get("tools").Column("name") {
		scopes = append(scopes, "api:"+name)
	}
	for side, role := range map[string]*harness.Role{"READ": d.Read, "WRITE": d.Write} {
		for _, variable := range regexp.MustCompile(`API_`+side+`_\w+`).FindAllString(catalog, -1) {
			role.Env = append(role.Env, variable+"="+apiSecret)
		}
		client := role.Start(t).As(t, harness.Identity{Subject: "author", Scopes: scopes})
		for _, tool := range listedToAll(t, client) {
			called := callBothWays(t, client, api, tool)
			if called == nil {
				continue
			}
			if reads := called.Method == "GET" || called.Method == "HEAD"; !uncalled[called] || reads != (side == "READ") {
				t.Errorf("%s, a %s tool, calls %s, which is another tool's or on the other side", tool.Name, side, called)
			}
			delete(uncalled, called)
		}
	}
	for r := range uncalled {
		t.Errorf("no tool calls %s", r)
	}
}

type publishedTool struct {
	Name        string
	InputSchema jsonObject
}

// listedToAll returns the imported tools, once both TypeScript clients have listed each.
func listedToAll(t *testing.T, client harness.Client) []publishedTool {
	listed := client.List().WantStatus(t, 200).Body.Get("result.tools")
	want := listed.Column("name")
	for _, official := range []harness.OfficialClient{harness.TypeScript1, harness.TypeScript2} {
		if got := official.Run(t, harness.Script{URL: client.URL, Token: client.Token, Calls: []harness.Call{}}).Tools.Column("name"); !slices.Equal(got, want) {
			t.Errorf("%s lists %d tools, want %d", official.Name, len(got), len(want))
		}
	}
	var tools []publishedTool
	decoder := json.NewDecoder(strings.NewReader(string(listed)))
	decoder.UseNumber()
	harness.Must(t, decoder.Decode(&tools))
	return slices.DeleteFunc(tools, func(tool publishedTool) bool { return !strings.HasPrefix(tool.Name, "api_") })
}

// callBothWays calls a tool with its required arguments and with all, and returns the operation that it reached.
func callBothWays(t *testing.T, client harness.Client, api *recorder, tool publishedTool) (reached *route) {
	for _, own := range []string{"limit", "cursor", "idempotency_key", "repeat_of", "after"} {
		delete(tool.InputSchema["properties"].(jsonObject), own)
	}
	var previous string
	for _, s := range []*sampler{{}, {all: true}} {
		arguments, err := json.Marshal(s.sample(tool.InputSchema))
		harness.Must(t, err)
		// A write that is repeated is refused, and for this tool both ways are one.
		if string(arguments) != previous {
			previous = string(arguments)
			reply := client.Call(tool.Name, harness.JSON(arguments))
			requests := api.take()
			if len(requests) != 1 || reply.Body.Get("result.content") == "" || reply.Body.Get("result.isError") == "true" {
				t.Errorf("%s with %s made %d requests, and gave %.600s", tool.Name, arguments, len(requests), reply.Body)
				return nil
			}
			got := requests[0]
			if err := errors.Join(got.invalid, got.carries(s.marks), got.isComplete(s.all)); err != nil {
				t.Errorf("%s with %s sent %s %s %s: %.600v", tool.Name, arguments, got.Method, got.RequestURI, got.body, err)
			}
			reached = got.route
		}
	}
	return reached
}

// carries checks that each value arrived, which a validator cannot tell of an optional one.
func (r recorded) carries(marks []string) error {
	query, _ := url.QueryUnescape(r.URL.RawQuery)
	body, _ := url.QueryUnescape(r.body)
	sent := fmt.Sprint(r.URL.Path, query, r.Header, body)
	for _, mark := range marks {
		if !strings.Contains(sent, mark) {
			return fmt.Errorf("%q did not arrive", mark)
		}
	}
	return nil
}

// isComplete checks that a call with all its arguments has all that the operation takes.
func (r recorded) isComplete(all bool) error {
	if !all || r.route == nil {
		return nil
	}
	for _, p := range slices.Concat(r.route.PathItem.Parameters, r.route.Operation.Parameters) {
		isObject := p.Value.Schema != nil && p.Value.Schema.Value.Type.Is(openapi3.TypeObject)
		if p.Value.In == openapi3.ParameterInQuery && !isObject && !r.URL.Query().Has(p.Value.Name) {
			return fmt.Errorf("no argument reaches the parameter %s", p.Value.Name)
		}
	}
	media := r.route.body()
	if media == nil {
		return nil
	}
	form, _ := url.ParseQuery(r.body)
	properties := media.Schema.Value.Properties
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !properties[name].Value.ReadOnly && harness.JSON(r.body).Get(name) == "" && !form.Has(name) {
			return fmt.Errorf("no argument reaches the property %s", name)
		}
	}
	return nil
}
