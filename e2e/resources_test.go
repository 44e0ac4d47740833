package e2e

import (
	"net/http"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const rulebookServices = `
services:
  rules:
    type: files
    credentials: {shelf: {root: .}}
    defaults: {read: {credential: shelf, does: Read a rule., returns: {kind: document}}}
    read:
      rule:
        args: {name: {enum: [refunds, "règles & 100%"]}}
        file: "${args.name}.md"
      salaries: {scope: "rules:hr", file: salaries.md}
    resources:
      refunds: {description: The refund rule., tool: rule, args: {name: refunds}}
      rule: {description: Any rule., tool: rule, uri: "rules://by-name/{name}"}
      salaries: {description: The pay bands., tool: salaries}
    prompts:
      explain:
        description: Explain a rule.
        args: {name: {description: Which rule., enum: [refunds, returns, privacy]}, note: {optional: true}}
        text: Explain ${args.name} with rules_rule. ${args.note}
      raise: {description: Weigh a raise., text: See rules_salaries.}
  notes:
    type: sqlite
    credentials: {writer: {dsn: {env: WRITER_DSN}}}
    write:
      clear: {does: Clear the notes., credential: writer, sql: DELETE FROM notes}
`

func deployRulebook(t *testing.T) *harness.Deployment {
	t.Helper()
	d := harness.Deploy(t, harness.Options{Services: rulebookServices, Database: harness.NewDatabase(t, harness.SQLite, "CREATE TABLE notes (note TEXT)")})
	d.WriteFile(t, "refunds.md", "# Refunds\n\nWithin 30 days.\n\n## Limits\n\nNone.\n")
	d.WriteFile(t, "règles & 100%.md", "Toutes.")
	d.WriteFile(t, "salaries.md", "Private.")
	return d
}

func TestOfficialClientsUseResourcesAndPrompts(t *testing.T) {
	t.Parallel()
	for _, client := range officialClients {
		t.Run(client.Name, func(t *testing.T) {
			t.Parallel()
			d := deployRulebook(t)
			notFound := map[string]harness.JSON{harness.Revision2025: "-32002", harness.Revision2026: "-32602"}[client.Revision]
			steps := []struct {
				method string
				params harness.JSON
				want   map[string]harness.JSON
			}{
				{"resources/list", "", map[string]harness.JSON{"resources.0.uri": `"rules://refunds"`, "resources.0.name": `"rules_refunds"`, "resources.1": ""}},
				{"resources/templates/list", "", map[string]harness.JSON{"resourceTemplates.0.uriTemplate": `"rules://by-name/{name}"`}},
				{"resources/read", `{"uri":"rules://nothing"}`, map[string]harness.JSON{"error.code": notFound}},
				{"resources/read", `{"uri":"rules://by-name/salaries"}`, map[string]harness.JSON{"error.code": "-32602"}},
				{"resources/read", `{"uri":"rules://refunds"}`, map[string]harness.JSON{
					"contents.0.text": `"# Refunds\n\nWithin 30 days.\n\n## Limits\n\nNone.\n"`, "contents.0.mimeType": `"text/markdown"`,
				}},
				{"resources/read", `{"uri":"rules://by-name/r%C3%A8gles%20%26%20100%25"}`, map[string]harness.JSON{"contents.0.text": `"Toutes."`}},
				{"completion/complete", `{"ref":{"type":"ref/resource","uri":"rules://by-name/{name}"},"argument":{"name":"name","value":"re"}}`,
					map[string]harness.JSON{"completion.values": `["refunds"]`}},
				{"prompts/list", "", map[string]harness.JSON{"prompts.0.name": `"rules_explain"`, "prompts.0.arguments.0.required": "true", "prompts.1": ""}},
				{"prompts/get", `{"name":"rules_explain"}`, map[string]harness.JSON{"error.code": "-32602"}},
				{"prompts/get", `{"name":"rules_explain","arguments":{"name":"refunds","note":"${1+1}"}}`,
					map[string]harness.JSON{"messages.0.content.text": `"Explain refunds with rules_rule. ${1+1}"`}},
				{"completion/complete", `{"ref":{"type":"ref/prompt","name":"rules_explain"},"argument":{"name":"name","value":"re"}}`,
					map[string]harness.JSON{"completion.values": `["refunds","returns"]`}},
			}
			var requests []harness.Request
			for _, step := range steps {
				requests = append(requests, harness.Request{Method: step.method, Params: step.params})
			}
			token := d.Read.Token(t, harness.Identity{Subject: "clerk", Scopes: []string{"rules:read"}})
			got := client.Browse(t, d.Read.Start(t).URL, token, requests...)
			if got.Revision != client.Revision {
				t.Errorf("got revision %s, want %s", got.Revision, client.Revision)
			}
			for i, step := range steps {
				for path, want := range step.want {
					got.Results[i].Want(t, path, want)
				}
			}
		})
	}
}

func TestTheWriteServerHasNoResourcesOrPrompts(t *testing.T) {
	t.Parallel()
	d := deployRulebook(t)
	client := d.Write.Start(t).As(t, harness.Identity{Subject: "clerk", Scopes: []string{"rules:read", "notes:clear"}})
	client.Initialize().WantStatus(t, http.StatusOK).Body.Want(t, "result.capabilities", `{"tools":{}}`)
	got := harness.TypeScript1.Browse(t, client.URL, client.Token,
		harness.Request{Method: "resources/read", Params: `{"uri":"rules://refunds"}`},
		harness.Request{Method: "prompts/get", Params: `{"name":"rules_explain"}`})
	got.Results[0].Want(t, "error.code", "-32601")
	got.Results[1].Want(t, "error.code", "-32601")
}
