//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

// sizes are the usual number of rows, sections or half-kilobytes of an image, and ten times it.
var sizes = []int{20, 200}

// read is one kind of read. In its arguments and in want, $NAME stands for an entry of sample.
type read struct {
	what, name string
	// want must stand in the reply.
	want string
	// By default it is a tools/call of revision 2025-11-25, with the size for its argument.
	method, arguments, revision string
}

var everyRead = []read{
	{what: "a list from PostgreSQL", name: "postgres_list", want: `"items":$invoices`},
	{what: "that list in revision 2026-07-28", name: "postgres_list", want: `"items":$invoices`, revision: harness.Revision2026},
	{what: "that list's first page, with its total and a sum", name: "postgres_page", want: `{"total":$n,"sums":{"total_cents":$cents},"showing":10,`},
	{what: "that list with three computed fields", name: "postgres_fields", want: `{"id":$n,"euros":$euros,"late":true}]`},
	{what: "a list from MariaDB", name: "mysql_list", want: `"items":$invoices`},
	{what: "a list from SQLite", name: "sqlite_list", want: `"items":$invoices`},
	{what: "a list of ids for PostgreSQL", name: "postgres_ids", arguments: `{"ids":$ids}`, want: `[{"found":$n}]`},
	{what: "a list of objects for an API", name: "http_objects", arguments: `{"invoices":$invoices}`, want: `{"length":$length}`},
	{what: "a `list` from an API", name: "http_list", want: `"items":$invoices`},
	{what: "`one` from an API", name: "http_one", want: `{"items":$invoices}`},
	{what: "a `text` from an API", name: "http_text", want: `"text":$document`},
	{what: "a `raw` image from an API", name: "http_raw", want: `"data":"$image"`},
	{what: "an `auto` image from an API", name: "http_image", want: `"data":"$image"`},
	{what: "a `list` from an upstream", name: "mcp_list", want: `"items":$invoices`},
	{what: "that `list` from an upstream of revision 2026-07-28", name: "mcp2026_list", want: `"items":$invoices`},
	{what: "`auto` from an upstream", name: "mcp_auto", want: `{"items":$invoices}`},
	{what: "an `auto` image from an upstream", name: "mcp_image", want: `"data":"$image"`},
	{what: "`auto` from an upstream over stdio", name: "child_auto", want: `{"items":$invoices}`},
	{what: "a `text` from a file", name: "files_text", want: `"text":$document`},
	{what: "a `document`'s outline", name: "files_document", want: `{"id":"rule-$n","title":"Rule $n",`},
	{what: "a `document`'s section", name: "files_document", arguments: `{"n":$n,"section":"rule-$n"}`, want: `"text":"## Rule $n\n`},
	{what: "that document as a resource", method: "resources/read", name: "files://$n", want: `"text":$document`},
	{what: "that resource in revision 2026-07-28", method: "resources/read", name: "files://$n", want: `"text":$document`, revision: harness.Revision2026},
	{what: "a prompt that attaches it", method: "prompts/get", name: "files_explain", arguments: `{"n":"$n"}`, want: `"text":$document`},
}

func readEveryWay(t *testing.T, w *world, r *report) {
	server := w.startRead(t, "Postern", startEveryBackend(t))
	// There are many sides, so each has one round.
	length := time.Duration(*seconds * float64(*rounds) / 8 * float64(time.Second))
	for _, read := range everyRead {
		t.Run(read.name, func(t *testing.T) {
			var cpu []float64
			for _, n := range sizes {
				s := read.side(server, sample(t, n))
				s.load(t, length/4)
				cpu = append(cpu, s.measure(t, length)[cpuMicroseconds])
				if server.pprof != "" {
					s.profile(t)
				}
			}
			r.addResult("µs of CPU at the usual size; at ten times it: "+read.what, rounded(cpu[0])+"; "+rounded(cpu[1]), cpu[1]/cpu[0], atMost(10))
		})
	}
}

func (r read) side(on *server, sample map[string]string) *side {
	fill := func(text string) string { return os.Expand(text, func(name string) string { return sample[name] }) }
	method, name, want := cmp.Or(r.method, "tools/call"), fill(r.name), []byte(fill(r.want))
	params := fmt.Sprintf(`"name":%q,"arguments":%s`, name, fill(cmp.Or(r.arguments, `{"n":$n}`)))
	if method == "resources/read" {
		params = fmt.Sprintf(`"uri":%q`, name)
	}
	s := &side{server: on}
	if r.revision != "" {
		s.protocol = fmt.Sprintf("%s\r\nMcp-Method: %s\r\nMcp-Name: %s", r.revision, method, name)
		params += fmt.Sprintf(`,"_meta":{"%[1]s/protocolVersion":%[2]q,"%[1]s/clientCapabilities":{}}`, "io.modelcontextprotocol", r.revision)
	}
	s.workload = workload{
		request: func(body []byte, n, _ int) []byte {
			return fmt.Appendf(body, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, n, method, params)
		},
		check: func(reply []byte, n int) error {
			result, err := decodeResult[struct{ IsError bool }](reply, n)
			if err == nil && (result.IsError || !bytes.Contains(reply, want)) {
				return fmt.Errorf("want %.300s", want)
			}
			return err
		},
	}.cycling(1)
	return s
}

// sample is the data of one size, as a request or a reply spells it.
func sample(t *testing.T, n int) map[string]string {
	encode := func(v any) string {
		text, err := json.Marshal(v)
		harness.Must(t, err)
		return string(text)
	}
	invoices, ids, cents := make([]invoice, n), make([]int, n), 0
	for i := range n {
		invoices[i], ids[i] = invoiceNumber(i+1), i+1
		cents += invoices[i].TotalCents
	}
	return map[string]string{
		"n": encode(n), "invoices": encode(invoices), "length": encode(len(encode(invoices))), "ids": encode(ids), "cents": encode(cents),
		"euros": encode(float64(invoices[n-1].TotalCents) / 100), "document": encode(document(n)), "image": base64.StdEncoding.EncodeToString(image(n)),
	}
}

func document(sections int) string {
	text := []byte("# Refunds\n\nWhen a customer gets their money back.\n")
	for i := 1; i <= sections; i++ {
		text = fmt.Appendf(text, "\n## Rule %d\n\n%s", i, strings.Repeat("A clerk may refund an *open* invoice, once the goods have come back.\n", 3))
	}
	return string(text)
}

func image(halfKilobytes int) []byte {
	data := make([]byte, halfKilobytes<<9)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return append([]byte("\x89PNG\r\n\x1a\n"), data...)
}

// childCatalog is what `postern stdio` serves as an upstream.
const childCatalog = `services:
  api:
    type: http
    url: %s
    credentials: {open: {none: true}}
    read:
      get: {does: Get them., credential: open, max_bytes: 1MiB, args: {n: {type: integer}}, http: {path: "/invoices/${args.n}"}}
`

// startEveryBackend gives each backend the samples, and returns the services that read them.
func startEveryBackend(t *testing.T) string {
	dir, bodies, results := t.TempDir(), map[string][]byte{}, map[string]string{}
	harness.Must(t, os.Mkdir(filepath.Join(dir, "document"), 0o700))
	for _, n := range sizes {
		s, at := sample(t, n), func(kind string) string { return fmt.Sprintf("/%s/%d", kind, n) }
		bodies[at("invoices")], bodies[at("document")], bodies[at("image")] = []byte(s["invoices"]), []byte(document(n)), image(n)
		results[`{"at":"`+at("invoices")+`"}`] = fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, s["invoices"])
		results[`{"at":"`+at("image")+`"}`] = fmt.Sprintf(`{"content":[{"type":"image","mimeType":"image/png","data":%q}]}`, s["image"])
		harness.Must(t, os.WriteFile(dir+at("document"), bodies[at("document")], 0o600))
	}
	api := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if length, _ := io.Copy(io.Discard, r.Body); length > 0 {
			fmt.Fprintf(reply, `{"length":%d}`, length)
		}
		_, _ = reply.Write(bodies[r.URL.Path]) // The caller checks what arrives.
	}))
	t.Cleanup(api.Close)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "child.yaml"), fmt.Appendf(nil, childCatalog, api.URL), 0o600))
	upstream := func(era upstreamtest.Era) string {
		s := upstreamtest.Start(t, era)
		s.On("tools/call", func(reply http.ResponseWriter, r upstreamtest.Request) {
			fmt.Fprint(reply, r.Result(results[string(r.Params.Arguments)]))
		})
		return s.URL
	}
	schema := "CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id INTEGER, customer TEXT, status TEXT, total_cents INTEGER, issued_at TEXT);"
	for id := 1; id <= sizes[1]; id++ {
		i := invoiceNumber(id)
		schema += fmt.Sprintf("INSERT INTO invoices VALUES (%d, %d, '%s', '%s', %d, '%s');\n", i.ID, i.CustomerID, i.Customer, i.Status, i.TotalCents, i.IssuedAt)
	}
	return strings.NewReplacer(
		"$MYSQL", harness.NewDatabase(t, harness.MySQL, schema).Reader, "$SQLITE", harness.NewDatabase(t, harness.SQLite, schema).Reader,
		"$API", api.URL, "$UPSTREAM_2025", upstream(upstreamtest.Sessions), "$UPSTREAM_2026", upstream(upstreamtest.Modern), "$FILES", dir,
		"$POSTERN", harness.Binary(t, "postern"),
	).Replace(testdata(t, "reads.yaml"))
}
