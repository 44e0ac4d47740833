package openapi

import (
	"strings"
	"testing"
)

// getting is a document whose one operation has these keys.
func getting(path, keys string) string {
	return `{openapi: 3.1.0, paths: {"` + path + `": {get: {` + keys + `}}}}`
}

const aList = `responses: {"200": {content: {application/json: {schema: {type: array}}}}}`

func TestNothingIsDroppedOrGuessedWithoutANote(t *testing.T) {
	for _, c := range [][2]string{
		{`{"openapi": "3.1.0", "paths": {"/a": {"put": {}},` + "\n" + `"/a": {"get": {"summary": "cut \ud83d"}}}}`, "api.yaml:2: `/a` is given twice"},
		{`{openapi: 3.1.0, paths: {/a: {x-amazon-apigateway-any-method: {}, GET: {}}}}`, "cannot send the method X-AMAZON"},
		{`{openapi: 3.1.0, servers: [{url: "https://{r}.example.com", variables: {r: {default: eu}}}], paths: {/a: {get: {}}}}`, "the defaults of the server's variables"},
		{getting("/a", `security: [{gone: []}]`), "the scheme gone is left out"},
		{getting("/a", `callbacks: {done: {}}`), "its callbacks are left out"},
		{getting("/a", `description: `+strings.Repeat("word ", 400)), "its description is cut"},
		{getting("/a?q={q}", ``), "q={q} in its path is left out"},
		{getting("/a", `parameters: [{name: id, in: path}]`), "id is left out: the path has no place"},
		{getting("/a/:id", ``), ":id in its path is taken for the parameter id"},
		{getting("/a", `parameters: [{name: q, in: query, style: odd}]`), "the style odd, which is unknown"},
		{getting("/a", `parameters: [{name: q, in: query, content: {text/xml: {schema: {type: object}}}}]`), "q is not sent as text/xml"},
		{getting("/a", `parameters: [{name: q, in: query}, {name: f, in: query, schema: {properties: {q: {}}}}]`), "two values go by the name q"},
		{getting("/a", `parameters: [{name: q, in: query, schema: {type: string, format: color}}]`), "a `format` that Postern does not assert"},
		{getting("/a", `parameters: [{name: q, in: querystring, content: {application/json: {}}}]`), "its whole query is one value"},
		{getting("/a", `parameters: [{name: Accept, in: header}]`), "the parameter Accept is left out"},
		{getting("/a", `parameters: [{name: page, in: query, schema: {type: integer}}], `+aList), "taken to start at 1"},
		{getting("/a", `parameters: [{name: page, in: query, description: Not zero-based., schema: {type: integer, default: 1}}], `+aList), "and at 1 by its schema"},
		{getting("/a", `parameters: [{name: X-Functions-Key, in: header, required: true}]`), "X-Functions-Key is an argument"},
		{`{openapi: 3.1.0, paths: {/a: {post: {parameters: [{name: X-Api-Key, in: header}, {name: X-Root-Secret, in: header, required: true}, {name: X-Top-Secret, in: header, required: true}]}}}}`, "the read server will hold X-"},
		{posting(`{properties: {a: {}}, additionalProperties: {type: string}}`), "only those are offered"},
		{posting(`{properties: {a: {nullable: true}}}`), "a null is not sent"},
		{strings.Replace(posting(`{required: [a], properties: {a: {}}}`), "required: true, ", "", 1), "an optional body is always sent"},
	} {
		wantText(t, strings.ReplaceAll(importAll(t, Options{Source: saved(t, c[0])}), "\n        # ", " "), c[1])
	}
}

func TestEachWayToWriteAVariableIsFilled(t *testing.T) {
	for path, want := range map[string]string{
		"/a/:id.json": "/a/${args.id}.json", "/a/v:id": "/a/v${args.id}", "/a/<id>": "/a/${args.id}", "/a/[id]": "/a/${args.id}",
		"/a/{{id}}": "/a/${args.id}", "/a/{id:[0-9]{1,3}}": "/a/${args.id}", "/a/*id": "/a/${segments(args.id)}",
		"/{id=shelves/*}": "/${segments(args.id)}", "/a/{id}:id": "/a/${args.id}:id", "/a:list/{id}": "/a:list/${args.id}",
	} {
		wantText(t, importAll(t, Options{Source: saved(t, getting(path, `parameters: [{name: id, in: path, schema: {type: string}}]`))}), `path: "`+want+`"`)
	}
}

func TestTheFirstPageIsReadFromItsDescription(t *testing.T) {
	for want, descriptions := range map[string][]string{
		"${page.number - 1}": {"The first page is 0.", "Zero-based page index (0..N)", "0-indexed", "Starts at 0", "Numbered from zero", "0 is the first page", "Defaults to 0."},
		"${page.number}":     {"page number of results to return (1-based)", "The first page is page 1, not 0.", "Starting with 1; 0 means all"},
	} {
		for _, description := range descriptions {
			got := importAll(t, Options{Source: saved(t, getting("/a", `parameters: [{name: page, in: query, description: "`+description+`", schema: {type: integer}}], `+aList))})
			if !strings.Contains(got, want) || strings.Contains(got, "taken to start") {
				t.Errorf("%s: want %s and no guess in:\n%s", description, want, got)
			}
		}
	}
}

func TestAFirstPageAboveAnExclusiveMinimumIsOne(t *testing.T) {
	for _, bound := range []string{"minimum: 0, exclusiveMinimum: true", "exclusiveMinimum: 0"} {
		got := importAll(t, Options{Source: saved(t, getting("/a", `parameters: [{name: page, in: query, schema: {type: integer, `+bound+`}}], `+aList))})
		if !strings.Contains(got, "${page.number}") || strings.Contains(got, "taken to start") {
			t.Errorf("%s: got:\n%s", bound, got)
		}
	}
}

func TestAnyHintOfPagesKeepsAPartFromPassingForTheWhole(t *testing.T) {
	for _, keys := range []string{
		`description: Returns a paginated list., ` + aList,
		`parameters: [{name: p, in: query, description: Page number, schema: {type: integer}}], ` + aList,
		`parameters: [{name: offset, in: query, description: The number of pages to skip., schema: {type: integer}}], ` + aList,
		strings.Replace(aList, "{content:", "{headers: {X-Next-Page: {}}, content:", 1),
	} {
		if got := importAll(t, Options{Source: saved(t, getting("/a", keys))}); strings.Contains(got, "kind: list") || !strings.Contains(got, "how to reach each page") {
			t.Errorf("%s: got:\n%s", keys, got)
		}
	}
	wantText(t, importAll(t, Options{Source: saved(t, getting("/a", `summary: List the wiki's pages., `+aList))}), "kind: list")
}

func TestOnlyASecretParameterBecomesACredential(t *testing.T) {
	for parameter, isSecret := range map[string]bool{
		`name: PRIVATE-TOKEN, in: header`: true, `name: Ocp-Apim-Subscription-Key, in: header`: true, `name: Authorization, in: header`: true,
		`name: api_key, in: query`: true, `name: token, in: query, description: Authentication token.`: true,
		`name: sid, in: cookie, required: true, description: Your session token.`: true,
		`name: X-Continuation-Token, in: header`:                                  false, `name: Partition-Key, in: header`: false, `name: key, in: query`: false,
	} {
		got := importAll(t, Options{Source: saved(t, getting("/a", `parameters: [{`+parameter+`, schema: {type: string}}]`))})
		if strings.Contains(got, "API_READ_KEY") != isSecret || strings.Contains(got, "args:") == isSecret {
			t.Errorf("%s: want a credential in place of an argument: %t, in:\n%s", parameter, isSecret, got)
		}
	}
}

func TestSwaggersSubtypesAreOffered(t *testing.T) {
	wantText(t, importAll(t, Options{Source: saved(t, `
swagger: "2.0"
paths: {/a: {post: {parameters: [{name: pet, in: body, schema: {$ref: "#/definitions/Pet"}}]}}}
definitions:
  Pet: {discriminator: kind, properties: {kind: {type: string}}}
  Cat: {x-ms-discriminator-value: cat, allOf: [{$ref: "#/definitions/Pet"}], properties: {lives: {type: integer}}}
`)}), "lives: {type: integer}", "enum: [cat]")
}
