package readserver_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

const shortPage = "# Short\n\nFirst.\n\n## More\n\nSecond & <last>.\n"

// library returns a way to send requests as a caller with the scopes.
func library(t *testing.T, scopes ...string) func(method, params string) rig.Answer {
	t.Helper()
	catalog, err := os.ReadFile("testdata/library.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := rig.New(t, string(catalog))
	r.SQLite(t, "library.db", fmt.Sprintf(`CREATE TABLE pages (title, body);
		INSERT INTO pages VALUES ('short', '%s'), ('50%%25 a/b', 'odd'), ('saved', char(65279) || 'A' || char(13, 10)), ('empty', ''), ('null', NULL), ('long', '%s'), ('unbroken', '%s')`,
		shortPage, strings.Repeat("A line.\n", 1000), strings.Repeat("é", 5000)))
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: scopes})
	return func(method, params string) rig.Answer {
		response := c.Request(t.Context(), method, params)
		return rig.Answer{HTTPStatus: response.Code, Text: response.Body.String()}
	}
}

func TestAResourceIsItsToolsWholeTextOrItsJSON(t *testing.T) {
	ask := library(t, "library:read")
	read := func(uri string) rig.Answer { return ask("resources/read", fmt.Sprintf(`{"uri":%q}`, uri)) }
	const text, mediaType = "result.contents.0.text", "result.contents.0.mimeType"
	read("library://short").Want(t, text, shortPage, mediaType, "text/markdown")
	read("library://source/long").Want(t, text, strings.Repeat("A line.\n", 1000), mediaType, "text/plain")
	read("library://pages/50%2525%20a%2Fb").Want(t, text, "odd")
	read("library://pages/saved").Want(t, text, "A\n")
	read("library://pages/empty").Want(t, text, "", mediaType, "text/markdown")
	list := read("library://titles").Want(t, mediaType, "application/json")
	rig.Answer{Text: list.Get(text)}.Want(t, "total", "7", "showing", "1")

	read("library://pages/other").Want(t, "error.code", "-32002", "error.message", "No page other.")
	read("library://pages/null").Want(t, "error.code", "-32002")
	read("library://source/other").Want(t, "error.data.code", "invalid_arguments")

	for title, ending := range map[string]string{"long": "A line.\n\n[Cut here: the whole has 8000", "unbroken": "é…\n\n[Cut here: the whole has 10000"} {
		got := read("library://pages/" + title).Get(text)
		if len(got) > 2048 || len(got) < 2000 || !utf8.ValidString(got) || !strings.HasSuffix(got, ending+" bytes. For the rest, use the tool library_page.]") {
			t.Errorf("%s: got %d bytes: %s", title, len(got), got)
		}
	}
	ask("completion/complete", `{"ref":{"type":"ref/resource","uri":"library://source/{title}"},"argument":{"name":"title","value":"lo"}}`).
		Want(t, "result.completion.values", `["long","longer"]`)
	ask("prompts/list", `{}`).Want(t, "result.prompts", "[]")
}

func TestAPromptTakesValuesAsTheyAre(t *testing.T) {
	ask := library(t, "library:review")
	long := strings.Repeat("x", 5000)
	for arguments, want := range map[string]string{
		`{"title":"A"}`:                                      "Review A with library_page. Be kind. It costs ${price}.",
		`{"title":"A","tone":"","note":""}`:                  "Review A with library_page. Be kind. It costs ${price}.",
		`{"title":"${args.note} ${1+1}","note":"\"\n$${"}`:   "Review ${args.note} ${1+1} with library_page. Be kind. It costs ${price}. \"\n$${",
		`{"title":"7","tone":"blunt","note":"` + long + `"}`: "Review 7 with library_page. Be blunt. It costs ${price}. " + long,
	} {
		ask("prompts/get", `{"name":"library_review","arguments":`+arguments+`}`).
			Want(t, "result.messages.0.content.text", want, "result.messages.0.role", "user", "result.description", "Review a page.")
	}
	for _, arguments := range []string{`{"title":""}`, `{"title":["A"]}`, `{"title":"A","tone":"rude"}`, `{"title":"` + strings.Repeat(long, 7) + `"}`} {
		ask("prompts/get", `{"name":"library_review","arguments":`+arguments+`}`).Want(t, "error.code", "-32602")
	}
	ask("resources/list", `{}`).Want(t, "result.resources", "[]")
}
