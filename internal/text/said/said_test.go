package said

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

var bodies = map[string]string{
	`{"message":"No such\n user.","url":"https://docs"}`:                                "No such\n user.",
	`{"message":"Invalid","errors":[{"resource":"Issue","field":"to","code":"taken"}]}`: "Invalid; to: taken",
	`{"error":{"message":"Too low","param":"amount","trace":"at main"}}`:                "amount: Too low",
	`{"detail":[{"loc":["body","n"],"msg":"Too low","input":"private"}]}`:               `["body","n"]: Too low`,
	`{"title":"Invalid","errors":{"name":["is blank","is short"]}}`:                     "Invalid; name: is blank; name: is short",
	`{"error":"bad","error_description":"Why","Message":"Why"}`:                         "bad; Why",
	`["One","Two"]`:                 "One; Two",
	`{"stack":"at main","code":17}`: "",
}

func TestTheUsualErrorsGiveTheirWords(t *testing.T) {
	for body, want := range bodies {
		parsed, err := value.Parse([]byte(body), value.DefaultLimits())
		if got := In(parsed); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", body, got, err, want)
		}
	}
}

func TestASensitiveValueInTheWordsCanStillBeMasked(t *testing.T) {
	for _, sensitive := range []value.String{"two  spaces", "line one\nline two", "a tab\there", " padded "} {
		words := In(value.Object{{Name: "message", Value: "Bad value:" + sensitive}})
		if got := secret.Redact(value.String(words), []value.Value{sensitive}, func(value.Value) string { return "*" }); got != value.String("Bad value:*") {
			t.Errorf("%q: got %q", sensitive, got)
		}
	}
}

func FuzzIn(f *testing.F) {
	for body := range bodies {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		parsed, _ := value.ParseReply([]byte(body), value.DefaultLimits())
		var found messages
		if found.read(parsed, ""); len(found) > mostMessages || strings.Join(found, "; ") != In(parsed) {
			t.Errorf("got %q", found)
		}
	})
}
