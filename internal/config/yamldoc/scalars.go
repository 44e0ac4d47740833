package yamldoc

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/value"
)

// Text returns a scalar as it is written, or "" for an absent key.
func (n *Node) Text() string {
	switch {
	case n == nil:
		return ""
	case n.kind != scalar:
		n.Errorf("text is expected here; put it in quotes")
	case n.isNull() || strings.TrimSpace(n.text) == "":
		n.Errorf("this is empty; give it a value, or remove the key")
	default:
		return n.text
	}
	return ""
}

// RawText is a scalar's text, which may be empty.
func (n *Node) RawText() string {
	if n == nil {
		return ""
	}
	return n.text
}

// Texts returns a list of scalars.
func (n *Node) Texts() []string {
	var texts []string
	for _, item := range n.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// OneOf returns a scalar that must be one of choices.
func OneOf[T ~string](n *Node, absent T, choices ...T) T {
	text := T(n.Text())
	if text == "" {
		return absent
	}
	if !slices.Contains(choices, text) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		n.unknown("`%s` is not known here; %s", string(text), names)
		return absent
	}
	return text
}

// Bool returns true or false.
func (n *Node) Bool(absent bool) bool {
	if n == nil {
		return absent
	}
	if n.tag != "!!bool" || !slices.Contains([]string{"true", "false"}, strings.ToLower(n.text)) {
		n.Errorf("true or false is expected here; write one of them, without quotes")
		return absent
	}
	return strings.EqualFold(n.text, "true")
}

// Int returns a whole number within bounds.
func (n *Node) Int(absent, least, most int) int {
	if n == nil {
		return absent
	}
	i, err := n.whole()
	if err != nil || i < least || i > most {
		n.Errorf("this is not a whole number from %d to %d; write one", least, most)
		return absent
	}
	return i
}

func (n *Node) whole() (int, error) { return strconv.Atoi(strings.ReplaceAll(n.text, "_", "")) }

// Positive returns a number above zero.
func (n *Node) Positive(absent float64) float64 {
	const most = 1e9
	if n == nil {
		return absent
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(n.text, "_", ""), 64)
	if err == nil && f > 0 && f <= most {
		return f
	}
	n.Errorf("this is not a number above 0 and up to %.0f; write one", most)
	return absent
}

var (
	withUnit = regexp.MustCompile(`^(\d{1,9}) ?(KiB|MiB)$`)
	days     = regexp.MustCompile(`^(\d{1,4})d$`)
)

// Bytes returns a size within bounds, written as 4096, 32KiB or 1MiB.
func (n *Node) Bytes(absent, least, most int) int {
	if n == nil {
		return absent
	}
	size, err := n.whole()
	if match := withUnit.FindStringSubmatch(n.text); match != nil {
		count, _ := strconv.Atoi(match[1])
		size, err = count*map[string]int{"KiB": 1 << 10, "MiB": 1 << 20}[match[2]], nil
	}
	if err != nil || size < least || size > most {
		n.Errorf("this is not a size from %d to %d bytes; write one such as 4096, 32KiB or 1MiB", least, most)
		return absent
	}
	return size
}

// Duration returns a time span within bounds, written as 500ms, 10s, 24h or 30d.
func (n *Node) Duration(absent, least, most time.Duration) time.Duration {
	if n == nil {
		return absent
	}
	d, err := time.ParseDuration(n.text)
	if match := days.FindStringSubmatch(n.text); match != nil {
		count, _ := strconv.Atoi(match[1])
		d, err = time.Duration(count)*24*time.Hour, nil
	}
	if err != nil || d < least || d > most {
		n.Errorf("this is not a duration from %s to %s; write one with its unit, such as 30s, 10m or 24h", least, most)
		return absent
	}
	return d
}

// Value returns n as JSON data, with every digit of its numbers.
func (n *Node) Value() value.Value { return n.value(false) }

// LenientValue is Value for a file that Postern does not own: a number that
// JSON cannot hold, such as 007 or .inf, is text and no problem.
func (n *Node) LenientValue() value.Value { return n.value(true) }

func (n *Node) value(lenient bool) value.Value {
	switch {
	case n.isNull():
		return nil
	case n.kind == sequence:
		list := value.List{}
		for _, item := range n.items {
			list = append(list, item.value(lenient))
		}
		return list
	case n.kind == mapping:
		object := value.Object{}
		for _, entry := range n.entries {
			object = append(object, value.Field{Name: entry.Name, Value: entry.Value.value(lenient)})
		}
		return object
	case n.tag == "!!bool":
		return value.Bool(n.Bool(false))
	case n.IsText():
		return value.String(n.text)
	}
	number, fault := n.number()
	switch {
	case fault != "" && lenient:
		return value.String(n.text)
	case fault != "":
		n.Errorf("%s", fault)
	}
	return number
}

var leadingZero = regexp.MustCompile(`^[-+]?0\d`)

func (n *Node) number() (number value.Value, fault string) {
	if leadingZero.MatchString(n.text) {
		return nil, n.text + " may be octal, decimal or a code; drop the zero, or put it in quotes"
	}
	digits := strings.TrimPrefix(strings.ReplaceAll(n.text, "_", ""), "+")
	if whole, ok := new(big.Int).SetString(digits, 0); ok {
		digits = whole.String()
	} else if exact, ok := value.Number(digits).Decimal(); ok {
		// YAML's .5 and 5. are not JSON.
		digits = exact.String()
	}
	number, err := value.Parse([]byte(digits), value.DefaultLimits())
	if err != nil {
		return nil, value.Shorten(n.text, 40) + " is not a number that JSON can hold; write a shorter one, or put it in quotes"
	}
	return number, ""
}
