package value_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/value"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var numbers = rapid.Map(
	rapid.StringMatching(`-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?`),
	func(digits string) value.Number { return value.Number(digits) },
)

func drawValue(t *rapid.T, depth int) value.Value {
	switch rapid.IntRange(0, min(3+2*depth, 5)).Draw(t, "kind") {
	case 0:
		return nil
	case 1:
		return value.Bool(rapid.Bool().Draw(t, "bool"))
	case 2:
		return numbers.Draw(t, "number")
	case 3:
		return value.String(rapid.String().Draw(t, "string"))
	case 4:
		list := value.List{}
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			list = append(list, drawValue(t, depth-1))
		}
		return list
	default:
		object := value.Object{}
		for range rapid.IntRange(0, 4).Draw(t, "fields") {
			object = object.With(rapid.String().Draw(t, "name"), drawValue(t, depth-1))
		}
		return object
	}
}

// exactly is an independent reading of a number.
func exactly(n value.Number) *big.Rat {
	r, _ := new(big.Rat).SetString(string(n))
	return r
}

// respell reverses fields and gives each number a trailing zero.
func respell(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Number:
		places, _ := exactly(v).FloatPrec()
		return value.Number(exactly(v).FloatString(places + 1))
	case value.List:
		list := value.List{}
		for _, item := range v {
			list = append(list, respell(item))
		}
		return list
	case value.Object:
		object := value.Object{}
		for _, field := range slices.Backward(v) {
			object = object.With(field.Name, respell(field.Value))
		}
		return object
	default:
		return v
	}
}

func TestJSONReadsBackUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, 3)
		if got, err := value.Parse(value.JSON(want), value.DefaultLimits()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v, want %#v", got, err, want)
		}
	})
}

func TestCanonicalIgnoresOrderAndSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := drawValue(t, 3)
		if got, want := value.Canonical(respell(v)), value.Canonical(v); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestIdenticalValuesAreWrittenTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawValue(t, 2)
		for _, b := range []value.Value{a, respell(a), drawValue(t, 2)} {
			if got, want := value.Identical(a, b), bytes.Equal(value.JSON(a), value.JSON(b)); got != want {
				t.Fatalf("got %t for %s and %s", got, value.JSON(a), value.JSON(b))
			}
		}
	})
}

func TestNumbersStayExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := numbers.Draw(t, "n")
		want := exactly(n)
		if got := value.Number(value.Canonical(n)); exactly(got).Cmp(want) != 0 {
			t.Fatalf("Canonical(%s) = %s", n, got)
		}
		if got, ok := n.Whole(); ok != want.IsInt() || ok && string(got) != want.Num().String() {
			t.Fatalf("Whole(%s) = %s, %t", n, got, ok)
		}
		var client any
		if err := json.Unmarshal(value.ForModel(n), &client); err != nil {
			t.Fatal(err)
		}
		if double, ok := client.(float64); ok {
			client = strconv.FormatFloat(double, 'e', -1, 64)
		}
		if got := value.Number(client.(string)); exactly(got).Cmp(want) != 0 {
			t.Fatalf("a client that uses doubles reads %s as %s", n, got)
		}
	})
}

func TestFloatReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Float64().Draw(t, "f")
		var got float64
		if err := json.Unmarshal(value.JSON(value.Float(want)), &got); err != nil || got != want {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	})
}

func TestShortenKeepsWholeCharactersWithinTheSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, size := rapid.String().Draw(t, "text"), rapid.IntRange(0, 20).Draw(t, "size")
		got := value.Shorten(text, size)
		fits := len(got) <= size && utf8.ValidString(got) && strings.HasPrefix(text, strings.TrimSuffix(got, "…"))
		if !fits || len(text) <= size && got != text {
			t.Fatalf("Shorten(%q, %d) = %q", text, size, got)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e-3,"\u0000",null,true]}`, `{"a":1,"a":2}`, `1e-9999999`, `"\ud800"`, nested(65)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want, err := value.Parse(text, value.DefaultLimits())
		if err != nil {
			return
		}
		if !json.Valid(text) || !json.Valid(value.ForModel(want)) || !json.Valid(value.Canonical(want)) {
			t.Fatalf("%q, or an encoding of it, is not JSON", text)
		}
		if got, err := value.Parse(value.JSON(want), value.DefaultLimits()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v, want %#v", got, err, want)
		}
	})
}

func FuzzParseReply(f *testing.F) {
	for _, seed := range []string{`{"a":1,"a":[4.9E-324]}`, `1e-9999999`, `{"\ud800":1,"\ud801":2}`, "\"\xff\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := value.ParseReply(text, value.DefaultLimits())
		if err != nil {
			return
		}
		// What it gives has no repeated name, no broken text and no costly number.
		again, err := value.Parse(value.JSON(got), value.Limits{Nesting: 64, NumberLength: 400, Exponent: 400})
		if !json.Valid(text) || err != nil || !reflect.DeepEqual(got, again) {
			t.Fatalf("%q became %#v, and then %#v, %v", text, got, again, err)
		}
	})
}

func FuzzPack(f *testing.F) {
	f.Add(`{"a":["", "s", "bAA==", 1, null, "\\x00ff"]}`, []byte{0, 255})
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		parsed, _ := value.ParseReply([]byte(text), value.DefaultLimits())
		value.Unpack(parsed) // It must not panic on what Pack did not write.
		v := value.List{parsed, append(value.Bytes{}, data...)}
		stored, err := value.ParseReply(value.JSON(value.Pack(v)), value.Limits{Nesting: 100})
		if got := value.Unpack(stored); err != nil || !reflect.DeepEqual(got, v) {
			t.Errorf("got %#v and %v, want %#v", got, err, v)
		}
	})
}

func FuzzBytesIn(f *testing.F) {
	f.Add(`\x00fF`)
	f.Fuzz(func(t *testing.T, text string) {
		data, ok := value.BytesIn(value.String(text))
		if shown, short := data.Shown(); ok && short && string(shown) != strings.ToLower(text) {
			t.Errorf("%q was read as %s", text, shown)
		}
	})
}
