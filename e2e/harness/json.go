package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// JSON is a value kept as its text, so that no number is rounded on the way to
// an assertion. A value that is absent is empty.
type JSON string

// Get follows a path such as "items.0.id".
func (j JSON) Get(path string) JSON {
	for step := range strings.SplitSeq(path, ".") {
		if index, err := strconv.Atoi(step); err == nil && index < len(j.List()) {
			j = j.List()[index]
			continue
		}
		var members map[string]JSON
		_ = json.Unmarshal([]byte(j), &members) // What is not an object has no members.
		j = members[step]
	}
	return j
}

// List returns the elements of an array.
func (j JSON) List() []JSON {
	var elements []JSON
	_ = json.Unmarshal([]byte(j), &elements) // What is not an array has no elements.
	return elements
}

// Text returns a string without its quotes, and any other value as it is.
func (j JSON) Text() string {
	var text string
	if json.Unmarshal([]byte(j), &text) != nil {
		return string(j)
	}
	return text
}

// Column returns the text at path in each element of an array.
func (j JSON) Column(path string) []string {
	var column []string
	for _, element := range j.List() {
		column = append(column, element.Get(path).Text())
	}
	return column
}

// Want checks that the value at path is the JSON text want.
func (j JSON) Want(t testing.TB, path string, want JSON) {
	t.Helper()
	if got := j.Get(path); got != want {
		t.Errorf("%s: got %.300s, want %s, in %.2000s", path, got, want, j)
	}
}

// UnmarshalJSON keeps the text.
func (j *JSON) UnmarshalJSON(data []byte) error {
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	*j = JSON(compact.String())
	return err
}

// MarshalJSON returns the text.
func (j JSON) MarshalJSON() ([]byte, error) { return []byte(j), nil }

// JSONf formats a JSON text. A JSON operand under %s is inserted as it is.
func JSONf(format string, a ...any) JSON { return JSON(fmt.Sprintf(format, a...)) }

// Lines splits JSON Lines, and fails the test on a line that is not JSON.
func Lines(t testing.TB, text string) []JSON {
	t.Helper()
	var lines []JSON
	for line := range strings.Lines(text) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this line is not JSON: %s", line)
		}
		lines = append(lines, JSON(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

func encode(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	Must(t, err)
	return string(data)
}
