package value

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// Int returns i as a Number.
func Int[I ~int | ~int64](i I) Number { return Number(strconv.FormatInt(int64(i), 10)) }

// Float returns the shortest digits that read back as f. JSON has no NaN or
// infinities, so those become text.
func Float(f float64) Value {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return String("NaN")
	case math.IsInf(f, 1):
		return String("Infinity")
	case math.IsInf(f, -1):
		return String("-Infinity")
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return Number(strconv.FormatFloat(f, 'e', -1, 64))
	default:
		return Number(strconv.FormatFloat(f, 'f', -1, 64))
	}
}

// FromDecimal returns a finite decimal as a Number, without an exponent.
func FromDecimal(d *apd.Decimal) Number { return Number(d.Text('f')) }

// Int64 returns n if it is written as an integer that fits.
func (n Number) Int64() (int64, bool) {
	if strings.IndexByte(string(n), '.') >= 0 || n.exponentAt() >= 0 {
		return 0, false
	}
	i, err := strconv.ParseInt(string(n), 10, 64)
	return i, err == nil
}

// exponentAt is the index of n's e or E, or -1. Every number of a reply comes here, and strings.IndexAny is slow.
func (n Number) exponentAt() int {
	for i := range len(n) {
		if n[i] == 'e' || n[i] == 'E' {
			return i
		}
	}
	return -1
}

// Decimal returns n's exact value. It fails only for an exponent beyond ±100,000.
func (n Number) Decimal() (*apd.Decimal, bool) {
	d, _, err := apd.NewFromString(string(n))
	return d, err == nil && d.Form == apd.Finite
}

// Whole returns n as plain digits if it has no fraction: 5.0 and 5e0 are 5.
func (n Number) Whole() (Number, bool) {
	if i, err := strconv.ParseInt(string(n), 10, 64); err == nil {
		return Int(i), true
	}
	d, ok := n.reduced()
	if !ok || d.Exponent < 0 {
		return "", false
	}
	return FromDecimal(d), true
}

// reduced drops trailing zeros and the sign of zero.
func (n Number) reduced() (*apd.Decimal, bool) {
	d, ok := n.Decimal()
	if !ok {
		return nil, false
	}
	if d.IsZero() {
		return apd.New(0, 0), true
	}
	d.Reduce(d)
	return d, true
}

// canonical is one spelling for each value. Fingerprints in stored chains
// depend on it, so it must never change.
func (n Number) canonical() string {
	if i, ok := n.Int64(); ok {
		return string(Int(i))
	}
	d, ok := n.reduced()
	if !ok {
		return string(n)
	}
	return d.Text('f')
}

// fitsDouble reports whether a client that reads n into a double still has n.
func (n Number) fitsDouble() bool {
	const alwaysExactDigits = 15
	if len(n) <= alwaysExactDigits && n.exponentAt() < 0 {
		return true
	}
	f, err := strconv.ParseFloat(string(n), 64)
	if err != nil {
		return false
	}
	want := n.canonical()
	if Number(strconv.FormatFloat(f, 'e', -1, 64)).canonical() != want {
		return false
	}
	// A large double may print as n and yet be another integer.
	return math.Abs(f) < 1<<53 || strconv.FormatFloat(f, 'f', 0, 64) == want
}

var uuid = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// PlainText is [Text], with one spelling for each number and UUID: 7, 7.0 and "7" give 7, and a UUID is in lower case.
func PlainText(v Value) string {
	if number, isNumber := v.(Number); isNumber {
		if exact, ok := number.Decimal(); ok {
			exact.Reduce(exact)
			return exact.Text('f')
		}
	}
	text := Text(v)
	if uuid.MatchString(text) {
		return strings.ToLower(text)
	}
	return text
}
