package args_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const payment = `{
	"amount_cents":{"type":"integer","minimum":1,"description":"Whole cents: 1250 for 12.50."},
	"method":{"enum":["card","wire"],"default":"card"},
	"note?":{"type":"string"},
	"pin?!":{"type":"string","pattern":"^[0-9]{4}$"}}`

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// parse returns the arguments as JSON, and the error's message.
func parse(t testing.TB, schema *args.Schema, raw string, call *tool.Call) (arguments, message string) {
	t.Helper()
	object, err := schema.Parse([]byte(raw), call)
	if err != nil {
		why, ok := errors.AsType[*tool.Error](err)
		if !ok || why.Code != tool.InvalidArguments || why.Retry != tool.FixCall {
			t.Fatalf("got %#v, want invalid_arguments", err)
		}
		message = why.Message
	}
	return string(value.JSON(object)), message
}

func TestCoercion(t *testing.T) {
	const integers = `{"type":"array","items":{"type":"integer"}}`
	for _, c := range []struct{ schema, sent, want string }{
		{`{"type":"integer"}`, `"5"`, `5`},
		{`{"type":"integer"}`, `5.0`, `5`},
		{`{"type":"integer"}`, `"-1.2e3"`, `-1200`},
		{`{"type":"integer"}`, `-0`, `0`},
		{`{"type":"integer"}`, `9007199254740993`, `9007199254740993`},
		{`{"type":"number"}`, `"0.10000000000000000001"`, `0.10000000000000000001`},
		{`{"type":"boolean"}`, `"true"`, `true`},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"type":["integer","string"]}`, `"5"`, `"5"`},
		{`{}`, `"5"`, `"5"`},
		{`{"type":"string"}`, `"[1]\u0000"`, `"[1]\u0000"`},
		{`{"type":["integer","null"],"default":1}`, `null`, `null`},
		{`{"type":"integer","default":1.0}`, `null`, `1`},
		{integers, `"[1,\"2\",3.0]"`, `[1,2,3]`},
		{`{"anyOf":[` + integers + `,{"type":"boolean"}]}`, `["1"]`, `[1]`},
		{`{"anyOf":[` + integers + `,{"items":{"type":"string"}}]}`, `["1"]`, `["1"]`},
		{`{"allOf":[{"$ref":"#/$defs/n"}],"$defs":{"n":{"type":"integer"}}}`, `"7"`, `7`},
		{`{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["1","2"]`, `["1",2]`},
		{`{"type":"object","properties":{"b":` + integers + `,"c":{"type":"string"}}}`, `"{\"b\":\"[1]\",\"c\":null}"`, `{"b":[1]}`},
		{`{"additionalProperties":{"type":"boolean"}}`, `{"x":"false"}`, `{"x":false}`},
	} {
		got, message := parse(t, compile(t, `{"a":`+c.schema+`}`, args.Added{}), `{"a":`+c.sent+`}`, &tool.Call{})
		if want := `{"a":` + c.want + `}`; got != want || message != "" {
			t.Errorf("%s for %s: got %s, %q, want %s", c.sent, c.schema, got, message, want)
		}
	}
}

func TestComplaints(t *testing.T) {
	for _, c := range []struct{ schema, sent, want string }{
		{`{"type":"integer"}`, `5.5`, `a must be an integer, and was 5.5.`},
		{`{"type":"integer"}`, `"007"`, `a must be an integer, and was "007".`},
		{`{"type":"integer"}`, `null`, `a must be an integer, and was null.`},
		{`{"type":"string"}`, `5`, `a must be a string, and was 5.`},
		{`{"type":"boolean"}`, `"yes"`, `a must be true or false, and was "yes".`},
		{`{"maximum":9007199254740992}`, `9007199254740993`, `a must be at most 9007199254740992, and was 9007199254740993.`},
		{`{"multipleOf":0.01}`, `1.005`, `a must be a multiple of 0.01, and was 1.005.`},
		{`{"enum":["<",2]}`, `">"`, `a must be one of "<", 2, and was ">".`},
		{`{"type":"integer","format":"int32"}`, `2147483648`, `a must be a valid int32 from -2147483648 to 2147483647, and was 2147483648.`},
		{`{"type":"integer","format":"int64"}`, `-9223372036854775809`, `a must be a valid int64 from -9223372036854775808 to 9223372036854775807, and was -9223372036854775809.`},
		{`{"format":"date"}`, `"2030-02-30"`, `a must be a valid date such as 2030-01-31, and was "2030-02-30".`},
		{`{"maxLength":1}`, `"éé"`, `a must have at most 1 character, and had 2.`},
		{`{"anyOf":[{"type":"integer"},{"const":"all"}]}`, `"x"`, `a must be an integer, or must be "all", and was "x".`},
		{`{"items":{"required":["id"]}}`, `[{"id":1},{}]`, `a.1 must have id.`},
		{`{"additionalProperties":false}`, `{"x":null}`, `a.x is not a known field, so leave it out.`},
		{`{}`, `{"x":1,"x":2}`, `a.x is given twice.`},
		{`{"type":"object"}`, `"{\"x\":1,\"x\":2}"`, `a.x is given twice.`},
		{`{}`, `"\ud800"`, `a is malformed.`},
		{`{"minimum":0}`, `1e-9999999`, `a has a number with an exponent beyond 308.`},
		{`{"type":"number"}`, `"1e-9999999"`, `a has a number with an exponent beyond 308.`},
		{`{"type":"integer"}`, `1e308`, `a has a number of more than 64 characters.`},
		{`{}`, nested(64), `a.0.0.0 is nested more than 64 deep.`},
		{`{}`, nested(100_000), `a.0.0.0 is nested more than 64 deep.`},
		{`{"type":"array"}`, `"` + nested(64) + `"`, `a is nested more than 64 deep.`},
	} {
		if _, got := parse(t, compile(t, `{"a":`+c.schema+`}`, args.Added{}), `{"a":`+c.sent+`}`, &tool.Call{}); got != c.want {
			t.Errorf("%.40s for %s:\ngot  %s\nwant %s", c.sent, c.schema, got, c.want)
		}
	}
}

func TestParse(t *testing.T) {
	const (
		one     = `{"amount_cents":1,"method":"card"}`
		none    = `{"method":"card"}`
		cents   = " Whole cents: 1250 for 12.50."
		missing = "amount_cents is required." + cents
		whole   = "The arguments must be one valid JSON object, with a member for each argument."
	)
	schema := compile(t, payment, everything)
	plain, keyed := tool.Call{Limit: 20}, tool.Call{Limit: 20, IdempotencyKey: "k"}
	for _, c := range []struct {
		sent, want, message string
		call                tool.Call
	}{
		{`{"note":"n","amount_cents":1}`, `{"amount_cents":1,"method":"card","note":"n"}`, "", plain},
		{`"{\"amount_cents\":1}"`, one, "", plain},
		{`{"amount_cents":1,"note":null,"limit":null,"cursor":"","idempotency_key":"","repeat_of":null}`, one, "", plain},
		{`{"amount_cents":1,"limit":"5","cursor":"c","idempotency_key":"k","repeat_of":"op","after":"j"}`, one, "", tool.Call{Limit: 5, Cursor: "c", IdempotencyKey: "k", RepeatOf: "op", After: "j"}},
		{``, none, missing, plain},
		{`null`, none, missing, plain},
		{`[1]`, none, whole, plain},
		{`{"amount_cents":1} x`, one, whole, plain},
		{`{"amount_cents":-5,"idempotency_key":"k"}`, `{"amount_cents":-5,"method":"card"}`, "amount_cents must be at least 1, and was -5." + cents, keyed},
		{`{"amount_cents":1,"amount_cents":2,"note":"n","idempotency_key":"k"}`, `{"method":"card","note":"n"}`, "amount_cents is given twice, so send it once." + cents, keyed},
		{`{"amount_cents":1,"Amount_cents":999}`, one, `"Amount_cents" is not an argument of this tool. Did you mean amount_cents?`, plain},
		{`{"amount_cents":1,"until":"k"}`, one, `"until" is not an argument of this tool. The arguments are amount_cents, method, note, pin, limit, cursor, idempotency_key, repeat_of, after.`, plain},
		{`{"limit":51,"idempotency_key":"k"}`, none, missing + " limit must be at most 50, and was 51. The most items to show in one page.", tool.Call{IdempotencyKey: "k"}},
	} {
		var call tool.Call
		c.call.Sent = []byte(c.sent)
		if got, message := parse(t, schema, c.sent, &call); got != c.want || message != c.message || !reflect.DeepEqual(call, c.call) {
			t.Errorf("%s:\ngot  %s, %q, %+v\nwant %s, %q, %+v", c.sent, got, message, call, c.want, c.message, c.call)
		}
	}
}

func TestGatewayTextIsBounded(t *testing.T) {
	for _, name := range []string{"cursor", "idempotency_key", "repeat_of", "after"} {
		var call tool.Call
		_, got := parse(t, compile(t, `{}`, everything), fmt.Sprintf(`{%q:%q}`, name, strings.Repeat("x", 4097)), &call)
		if !strings.HasPrefix(got, name+" must have at most") || call.Cursor+call.IdempotencyKey+call.RepeatOf != "" {
			t.Errorf("%s: got %q and %+v", name, got, call)
		}
	}
}

func TestSensitiveValuesAreNeverQuoted(t *testing.T) {
	for _, c := range []struct{ schema, sent string }{
		{`{"type":"integer"}`, `"s3cret"`},
		{`{"format":"email"}`, `"s3cret"`},
		{`{"anyOf":[{"pattern":"^x"},{"enum":[1]}]}`, `"s3cret"`},
		{`{"additionalProperties":false}`, `{"s3cret":1}`},
		{`{"additionalProperties":{"type":"string"}}`, `{"s3cret":1}`},
		{`{"propertyNames":{"maxLength":1}}`, `{"s3cret":1}`},
		{`{}`, `{"s3cret":1,"s3cret":1}`},
		{`{"type":"object"}`, `"{\"s3cret\":1e999}"`},
	} {
		_, got := parse(t, compile(t, `{"pin!":`+c.schema+`}`, args.Added{}), `{"pin":`+c.sent+`}`, &tool.Call{})
		if !strings.Contains(got, "pin") || strings.Contains(got, "s3cret") {
			t.Errorf("%s for %s: got %q", c.sent, c.schema, got)
		}
	}
}

func TestViews(t *testing.T) {
	schema := compile(t, payment, args.Added{})
	arguments, err := schema.Parse([]byte(`{"amount_cents":1,"pin":"1234"}`), &tool.Call{})
	if err != nil {
		t.Fatal(err)
	}
	mask := func(v value.Value) string { return strconv.Itoa(len(value.Text(v))) + " bytes" }
	got := string(value.JSON(value.List{
		schema.Masked(arguments, mask), value.List(schema.Sensitive(arguments)), schema.WithoutDefaults(arguments), arguments,
	}))
	want := `[{"amount_cents":1,"method":"card","pin":"4 bytes"},["1234"],{"amount_cents":1,"pin":"1234"},{"amount_cents":1,"method":"card","pin":"1234"}]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFloodOfFaultsGetsAShortMessage(t *testing.T) {
	var sent strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&sent, `"%0100d":1,`, i)
	}
	schema := compile(t, `{"a":{"items":{"type":"integer"}}}`, args.Added{})
	_, got := parse(t, schema, `{`+sent.String()+`"a":[`+strings.Repeat(`"x",`, 20_000)+`1]}`, &tool.Call{})
	if len(got) > 2200 || !strings.Contains(got, "a.0 must be an integer") || !strings.Contains(got, "More arguments are wrong (19996)") {
		t.Errorf("got %d bytes: %.3000s", len(got), got)
	}
}

func TestEverySpellingOfAnIntegerIsOneValue(t *testing.T) {
	schema := compile(t, `{"a":{"type":"array","items":{"type":"integer"}}}`, args.Added{})
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		sent := "[" + fmt.Sprintf(rapid.SampledFrom([]string{`%d`, `"%d"`, `%d.00`, `"%d.0"`, `%de0`}).Draw(t, "form"), n) + "]"
		if rapid.Bool().Draw(t, "as text") {
			sent = strconv.Quote(sent)
		}
		got, err := schema.Parse([]byte(`{"a":`+sent+`}`), &tool.Call{})
		if want := fmt.Sprintf(`{"a":[%d]}`, n); err != nil || string(value.JSON(got)) != want {
			t.Fatalf("%s: got %s, %v, want %s", sent, value.JSON(got), err, want)
		}
	})
}

// checkParse holds for any input: a refusal is short, and what is accepted reads back unchanged.
func checkParse(t *testing.T, schema *args.Schema, sent string) {
	t.Helper()
	want, message := parse(t, schema, sent, &tool.Call{})
	if len(message) > 2200 || !utf8.ValidString(message) {
		t.Fatalf("got the message %q", message)
	}
	if got, again := parse(t, schema, want, &tool.Call{}); message == "" && (got != want || again != "") {
		t.Fatalf("got %s, %q, want %s", got, again, want)
	}
}

func FuzzParse(f *testing.F) {
	schema := compile(f, strings.TrimSuffix(payment, "}")+`,"rows?":{"type":"array","items":{"type":"object","properties":{"n":{"type":"integer"}}}}}`, everything)
	for _, seed := range []string{`{"amount_cents":"5","rows":"[{\"n\":1.0}]"}`, `{"note":1,"note":2}`, `"{}"`, `{"limit":1e-999}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sent string) { checkParse(t, schema, sent) })
}

func TestAnIntegerFormatTakesItsWholeRange(t *testing.T) {
	schema := compile(t, `{"a":{"type":"array","items":{"format":"int32"}},"b":{"type":"array","items":{"format":"int64"}}}`, args.Added{})
	const sent = `{"a":[-2147483648,2147483647,5.0,1e9],"b":[-9223372036854775808,9223372036854775807]}`
	if _, err := schema.Parse([]byte(sent), &tool.Call{}); err != nil {
		t.Error(err)
	}
}
