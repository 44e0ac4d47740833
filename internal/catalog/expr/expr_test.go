package expr_test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

func newScope() *expr.Scope {
	return expr.NewScope(expr.Fields{
		"x": expr.Any,
		"args": expr.Record(expr.Fields{
			"n": expr.Int, "huge": expr.Int, "name": expr.String, "note": expr.Any, "dry-run": expr.Bool, "tags": expr.Strings,
		}),
		"caller": expr.Record(expr.Fields{"email": expr.String}),
		"steps":  expr.Record(expr.Fields{"skipped": expr.Record(expr.Fields{"row": expr.Any})}),
	})
}

func variables(t testing.TB) value.Object {
	t.Helper()
	vars, err := value.Parse([]byte(`{
		"x": {"tenth": 0.1, "fifth": 0.2, "price": 12.50, "five": 5.0, "zero": 0.00, "odd": 9007199254740993,
			"wide": 1234567890123456789012345678.0123456789, "big": 18446744073709551615, "none": null, "empty": {},
			"mixed": [2.5, 1, 10, 1.0], "holes": [1, null], "object": {"b": 1.0, "a": [2]},
			"rows": [{"id": "b", "v": 2.5}, {"id": "a", "v": 1}]},
		"args": {"n": 3, "huge": 100000000000000000000, "name": "Zoë", "dry-run": true, "tags": ["b", "a"]},
		"caller": {}, "steps": {}}`), value.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return vars.(value.Object)
}

// Each row is an expression, " => ", and its JSON, "absent" or "error".
const evaluations = `
x.tenth + x.fifth => 0.3
0.1 + 0.2 => 0.3
x.tenth + 0.2 == 0.3 && 0.2 + x.tenth == 0.3 => true
[1 - x.tenth, x.tenth - 1, 3 * x.price, x.price * 3] => [0.9,-0.9,37.50,37.50]
[x.price / 4, 25 / x.price, x.price % 5, 13 % x.price] => [3.125,2,2.50,0.50]
[7 / 2, 7 / 2.0, 7 % 2, 1.0 / 3.0] => [3,3.5,1,0.3333333333333333333333333333333333]
[-x.price, -x.zero, x.zero * -1, -0.5, 1e3 * 0] => [-12.50,0.00,0.00,-0.5,0]
[args.n * 1.1, x.price * 2 * 1.1] => [3.3,27.500]
x.price * 3 == 37.5 => true
x.wide + 1 => 1234567890123456789012345679.0123456789
9223372036854775807 + args.n => 9223372036854775810
args.huge - 1 => 99999999999999999999
x.price / 0 => error
args.n / 0 => error
args.n % 0 => error
1e300 * 1e300 * 1e300 * 1e300 + 0.5 => error
x.price + "a" => error
x.none + 1 => error
"é" != "" && x.wide == 1234567890123456789012345678.0123456789 => true
-x.wide == -1234567890123456789012345678.0123456789 => true
x.wide == 1234567890123456789012345678.0123456788 => false
[x.odd == 9007199254740992.0, x.odd > 9007199254740992.0, 9007199254740992.0 < x.odd] => [false,true,true]
[x.five == 5, 5 == x.five, x.five != 5, 5u == x.five, x.five == "5", x.five == null] => [true,true,false,true,false,false]
[x.five < 5, x.five <= 5, 5 > x.five, 5 >= x.five] => [false,true,false,true]
x.wide < double("Infinity") && double("-Infinity") < x.wide => true
x.five < "6" => error
x.none < 1 => error
[x.five in [4, 5], 2.50 in x.mixed, 3 in x.mixed, "a" in x.object, null in x.holes] => [true,true,false,true,true]
[x.object == {"a": [2.0], "b": 1}, {"a": [2.0], "b": 1} == x.object, x.object == {"b": 1}] => [true,true,false]
dyn([b"a"]) == ["YQ=="] => false
optional.of(dyn(5)) == x.?five => true
[int(x.price), int(-x.price), int(x.tenth), int(x.price * 100), int("7"), uint(x.big)] => [12,-12,0,1250,7,18446744073709551615]
int(x.wide) => error
uint(-x.price) => error
[string(x.price), string(x.price * 3), string(args.huge), string(true)] => ["12.50","37.50","100000000000000000000","true"]
string(x.none) => error
[double(x.odd), double("0.12345678901234567890"), double(7) / 2] => [9007199254740993,0.12345678901234567890,3.5]
double("cheap") => error
type(x.price) == double && type(args.n) == int && type(x.object) == map => true
x.none => null
x.missing => absent
x.none.under => absent
x.mixed[9] => absent
int(x.missing) + 1 => absent
args.note => null
args.note.under => absent
steps.skipped.row => absent
caller.email == x.none => absent
[has(x.price), has(x.missing), has(x.none), has(x.none.under)] => [true,false,true,false]
[has(args.n), has(args.note), has(caller.email), has(steps.skipped)] => [true,false,false,false]
[args.?note.orValue("-"), caller.?email.orValue("-"), x.?missing.under.orValue("-"), args.?name.orValue("-")] => ["-","-","-","Zoë"]
[steps.?skipped.row.orValue(0), x.mixed[?9].orValue(0), x.?missing] => [0,0,null]
{?"a": x.?missing, ?"b": x.?price} => {"b":12.50}
[optional.ofNonZeroValue(x.zero).hasValue(), optional.ofNonZeroValue(x.empty).hasValue()] => [false,false]
x.?price.optMap(p, p * 2) => 25.00
x.object => {"b":1.0,"a":[2]}
x.object.map(k, k) => ["b","a"]
[size(x.object), size(x.mixed), size(args.name), x.holes[1]] => [2,4,3,null]
x.mixed.sort() => [1,1.0,2.5,10]
x.holes.sort() => error
x.rows.sortBy(r, r.v).map(r, r.id) => ["a","b"]
x.mixed.distinct() => [2.5,1,10]
[x.mixed.slice(1, 3), x.holes.reverse(), [x.holes, x.holes].flatten(), x.holes + [2]] => [[1,10],[null,1],[1,null,1,null],[1,null,2]]
[x.mixed.first(), x.mixed.last(), x.mixed.filter(v, v > 2)] => [2.5,1.0,[2.5,10]]
[args.tags.sort().join("+"), args.name.upperAscii(), "a,b".split(",")] => ["a+b","ZOë",["a","b"]]
"%s %.2f %d%% %.0f %s".format([x.price, x.wide, x.odd, x.price, args.tags]) => "12.50 1234567890123456789012345678.01 9007199254740993% 12 [b, a]"
"%s".format([x.object]) => "{a: [2], b: 1}"
json.encode([x.wide, x.odd, x.object]) => "[1234567890123456789012345678.0123456789,9007199254740993,{\"b\":1.0,\"a\":[2]}]"
string(base64.decode(base64.encode(bytes(args.name)))) => "Zoë"
timestamp("2025-01-31T23:00:00-02:00") + duration("1h") => "2025-02-01T02:00:00Z"
type(1) => error
` + "args.`dry-run` => true"

func TestEval(t *testing.T) {
	scope, vars := newScope(), variables(t)
	for row := range strings.Lines(strings.TrimSpace(evaluations)) {
		text, want, _ := strings.Cut(strings.TrimSpace(row), " => ")
		e, err := scope.Expr(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		v, err := e.Eval(t.Context(), vars)
		got := string(value.JSON(v))
		if errors.Is(err, expr.ErrAbsent) {
			got = "absent"
		} else if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
		if _, err := e.Optional(t.Context(), vars); (err != nil) != (want == "error") {
			t.Errorf("%s: Optional gave the error %v", text, err)
		}
	}
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	e, err := newScope().Expr("[x[0] + x[1], x[0] - x[1], x[0] * x[1], x[0] < x[1], x[0] == x[1]]")
	if err != nil {
		t.Fatal(err)
	}
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?`)
	rational := func(text string) *big.Rat { r, _ := new(big.Rat).SetString(text); return r }
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		v, err := e.Eval(context.Background(), value.Object{{Name: "x", Value: value.List{value.Number(a), value.Number(b)}}})
		if err != nil {
			t.Fatal(err)
		}
		got, x, y := v.(value.List), rational(a), rational(b)
		for i, want := range []*big.Rat{new(big.Rat).Add(x, y), new(big.Rat).Sub(x, y), new(big.Rat).Mul(x, y)} {
			if rational(value.Text(got[i])).Cmp(want) != 0 {
				t.Errorf("result %d: got %s, want %s", i, got[i], want)
			}
		}
		if got[3] != value.Bool(x.Cmp(y) < 0) || got[4] != value.Bool(x.Cmp(y) == 0) {
			t.Errorf("got < and == as %v, but the order is %d", got[3:], x.Cmp(y))
		}
	})
}

func TestCompileErrors(t *testing.T) {
	for text, want := range map[string]string{
		`args.namez == ""`:      `args has no "namez" here; write "name"`,
		`has(args.unheard_of)`:  `args has no "unheard_of" here; use one of dry-run, huge, n, name, note, tags`,
		`steps.skipped.roe > 1`: `steps.skipped has no "roe" here; write "row"`,
		`arg.n > 1`:             `"arg" is no variable or function here; write "args"`,
		`${args.n > 1}`:         "drop the ${ and }",
		`args.n >`:              "does not parse",
		`args.n == "3"`:         "types do not fit",
		`args.n`:                "not true or false",
	} {
		if _, err := newScope().Condition(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestOnlyTrueHolds(t *testing.T) {
	for text, want := range map[string]string{
		"args.n == 3": "true false", "args.n == 4": "false false",
		"x.none": "false true", "x.price": "false true", "x.missing": "false true", `caller.email != "a"`: "false true",
	} {
		e, err := newScope().Condition(text)
		if err != nil {
			t.Fatal(err)
		}
		holds, err := e.Holds(t.Context(), variables(t))
		if got := fmt.Sprint(holds, err != nil); got != want {
			t.Errorf("%s: got holds and fails as %s, want %s", text, got, want)
		}
	}
}

func TestUses(t *testing.T) {
	for text, want := range map[string]string{
		`1 + 1`:                           "[]",
		`x.a["b"].?c[?"d"]`:               "[x.a.b.c.d]",
		`x.a[args.name].b`:                "[x.a args.name]",
		`has(x.a.b) && size(x) > 0`:       "[x.a.b x]",
		`x.rows.map(r, r.id + args.name)`: "[x.rows args.name]",
		`x.rows.map(x, x.id)`:             "[x.rows]",
		`x.?a.optMap(args, args.b)`:       "[x.a]",
	} {
		e, err := newScope().Expr(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(e.Uses()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if p := (expr.Path{"steps", "a"}); !p.Touches("steps") || !p.Touches("steps", "a", "row") || p.Touches("steps", "b") {
		t.Error("a path must touch what is above and below it, and nothing beside it")
	}
}

func TestDeadlineStopsLoops(t *testing.T) {
	for _, text := range []string{
		"lists.range(9999).all(a, lists.range(9999).all(b, lists.range(9999).all(c, c >= 0)))",
		"lists.range(99999).map(a, size(lists.range(99999).distinct()))",
	} {
		e, err := newScope().Expr(text)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if _, err := e.Optional(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want the deadline", text, err)
		}
		cancel()
	}
}

func BenchmarkEqualObjects(b *testing.B) {
	e, err := expr.NewScope(expr.Fields{"a": expr.Any}).Condition("a == a")
	if err != nil {
		b.Fatal(err)
	}
	for _, count := range []int{2_000, 20_000} {
		object := make(value.Object, count)
		for i := range object {
			object[i].Name = strconv.Itoa(i)
		}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				if holds, err := e.Holds(b.Context(), value.Object{{Name: "a", Value: object}}); !holds {
					b.Fatal("they differ: ", err)
				}
			}
		})
	}
}
