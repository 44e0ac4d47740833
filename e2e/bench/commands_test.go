//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// commandLines run in this order, in one folder. One that ends in "> FILE" saves its output for a later one.
var commandLines = []struct{ name, more, prints string }{
	{"check", "-c tools.yaml", "is valid"},
	{"check --live", "-c tools.yaml", "prepares"},
	{"tools", "-c tools.yaml", "region1_find_invoices_1"},
	{"call", "-c tools.yaml region1_find_invoices_1 customer_id=1", `"total": 20`},
	{"call --dry-run", "-c tools.yaml region1_record_payment invoice_id=1 cents=5 note=a", "INSERT INTO payments"},
	{"test", "-c tools.yaml", " passed, 0 failed, 0 left out"},
	{"stdio", "-c tools.yaml", "region1_find_invoices_1"},
	{"dev", "-c tools.yaml --json --listen 127.0.0.1:0", "region1_find_invoices_1"},
	{"deploy", "-c tools.yaml out --host mcp.example.com --issuer https://login.example.com", "helm upgrade"},
	{"import openapi", "openapi.yaml", "getThing1 "},
	{"import openapi --all", "openapi.yaml > imported.yaml", "putThing1:"},
	{"import openapi --update", "openapi.yaml -c imported.yaml", "0 new, 0 changed, 0 gone"},
	{"import sql --all", "--dsn-env TABLES_DSN", "find_things1:"},
	{"audit export", "> export.jsonl", "billing_record_payment"},
	{"audit verify", "--key keys/audit.pub", "Verified"},
	{"audit verify --file", "export.jsonl --key keys/audit.pub", "Verified"},
	{"audit search", "--caller clerk-1", "clerk-1@"},
	{"audit search --csv", "--limit 0", "clerk-1@"},
	{"audit prune --dry-run", "--before 2001-01-01", "No record can be removed"},
	{"audit erase --dry-run", "--caller clerk-1 --reason Asked.", "Would erase"},
	{"ops list", "", "No operation is running"},
	{"ops pause", "--tool region1_record_payment --reason Timed.", "Paused"},
	{"ops resume", "--tool region1_record_payment --reason Timed.", "Lifted"},
}

func timeCommands(t *testing.T, w *world, r *report) {
	usual, large := w.commandFolder(t, 1), w.commandFolder(t, 10)
	for _, c := range commandLines {
		line := c.name + " " + c.more
		a, b := cpuMilliseconds(t, usual, line, c.prints), cpuMilliseconds(t, large, line, c.prints)
		r.addResult(fmt.Sprintf("milliseconds of CPU for `postern %s`: at the usual size; at ten times it", c.name), rounded(a)+"; "+rounded(b), b/a, atMost(12))
	}
}

// cpuMilliseconds runs a command, which must succeed and print the text.
func cpuMilliseconds(t *testing.T, d *harness.Deployment, line, prints string) float64 {
	line, saveAs, _ := strings.Cut(line, "> ")
	cmd, errs := exec.Command(harness.Binary(t, "postern"), strings.Fields(line)...), &strings.Builder{}
	cmd.Dir, cmd.Env, cmd.Stderr = d.Dir, d.Write.Env, errs
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`) // For stdio.
	pipe, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	out := bufio.NewReader(pipe)
	if _, err := out.Peek(1); err == nil && cmd.Args[1] == "dev" { // It prints once it serves.
		harness.Must(t, cmd.Process.Signal(os.Interrupt))
	}
	printed, _ := io.ReadAll(out)
	if err := cmd.Wait(); err != nil || !strings.Contains(string(printed), prints) {
		t.Errorf("%s: got %v, and want %q in:\n%.500s%.500s", line, err, prints, printed, errs)
	}
	if saveAs != "" {
		d.WriteFile(t, saveAs, string(printed))
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() * 1e3
}

// commandFolder has a server's catalog with its chain, and tools.yaml: the same tools, as an author runs them.
func (w *world) commandFolder(t *testing.T, scale int) *harness.Deployment {
	d := w.deploy(t, "")
	d.SetSettings(t, map[string]any{"include": []string{"region*.yaml"}})
	d.WriteFile(t, "tools.yaml", "include: [region*.yaml]")
	head, _, _ := strings.Cut(testdata(t, "postern.yaml"), "      get_invoice:\n")
	_, payment, _ := strings.Cut(testdata(t, "postern.yaml"), "    write:\n")
	payment, _, _ = strings.Cut(payment, "  archive:\n")
	for n := 1; n <= 5*scale; n++ {
		service := strings.Replace(head, "billing", fmt.Sprint("region", n), 1) + numbered(otherTool, 7) + "    write:\n" + payment
		d.WriteFile(t, fmt.Sprintf("region%d.yaml", n), service+strings.ReplaceAll(regionTests, "REGION", fmt.Sprint("region", n)))
	}
	d.WriteFile(t, "openapi.yaml", "openapi: 3.1.0\ninfo: {title: Things}\nservers: [{url: 'https://api.example.com'}]\npaths:\n"+
		numbered(thingPath, 75*scale)+"components:\n  schemas:\n"+numbered(thingSchema, 75*scale))
	tables := harness.NewDatabaseOn(t, w.postgres, numbered(thingTable, 30*scale))
	d.Write.Env = slices.Concat(d.Write.Env, d.Read.Env, []string{"TABLES_DSN=" + tables.Reader, "XDG_STATE_HOME=" + t.TempDir()})
	fillChain(t, d, 2000*scale)
	d.Audit.Query(t, "VACUUM ANALYZE")
	return d
}

func numbered(format string, count int) string {
	var text []byte
	for n := 1; n <= count; n++ {
		text = fmt.Appendf(text, format, n)
	}
	return string(text)
}

const (
	regionTests = `tests:
  - {name: REGION lists, calls: [{tool: REGION_find_invoices_1, args: {customer_id: 1}, expect: result.total == 20}]}
  - {name: REGION refuses, calls: [{tool: REGION_find_invoices_2, args: {customer_id: 0}, error: invalid_arguments}]}
  - {name: REGION pays, calls: [{tool: REGION_record_payment, args: {invoice_id: 1, cents: 5, note: a}}]}
`
	thingPath = `  /things%[1]d/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get: {operationId: getThing%[1]d, summary: Get a thing., responses: {200: {content: {application/json: {schema: {$ref: '#/components/schemas/Thing%[1]d'}}}}}}
    put: {operationId: putThing%[1]d, summary: Set a thing., requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Thing%[1]d'}}}}}
`
	thingSchema = `    Thing%[1]d:
      required: [name]
      properties: {name: {type: string, maxLength: %[1]d}, state: {enum: [open, closed]}, tags: {type: array, items: {type: string}}}
`
	thingTable = "CREATE TABLE things%[1]d (id int PRIMARY KEY, name text, made date, parent int REFERENCES things1);\n"
)
