package admission

import "bytes"

// The most that data takes while a call works on it. e2e/limits holds a
// server to these with the worst shapes of data.
const (
	// perByte covers the copies of a text: as it came, decoded, parsed and encoded again.
	perByte = 6
	// perValue covers a value, or a field's name, apart from its text.
	perValue = 48
	// perArgument also covers a value's copy for the validator, and its fault.
	perArgument = 320
)

// Text is the weight of a text of that size.
func Text(size int) int { return size * perByte }

// Fields is the weight of a row, apart from its text.
func Fields(count int) int { return count * 2 * perValue }

// Parsed is what parsing a reply adds to the weight of its text.
func Parsed(text []byte) int {
	if text = bytes.TrimLeft(text, " \t\r\n"); len(text) == 0 || (text[0] != '[' && text[0] != '{') {
		return 0
	}
	return Values(text) * perValue
}

// Validated is what parsing and validating a request add to the weight of its text.
func Validated(text []byte) int { return Values(text) * perArgument }

// Values is at least the number of values and names in a JSON text. It counts
// inside strings too, since one may hold JSON that is parsed in its turn.
func Values(text []byte) (count int) {
	for _, opener := range []string{",", ":", "[", "{"} {
		count += bytes.Count(text, []byte(opener))
	}
	return min(count, len(text)/2)
}
