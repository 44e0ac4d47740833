package shape

import "github.com/postern-mcp/postern/internal/value"

// Incomplete puts before a write's result the sentence, if there is one, that says what the backend has left undone.
func Incomplete(result value.Object, sentence string) value.Object {
	if sentence == "" {
		return result
	}
	name := "incomplete"
	for _, taken := result.Lookup(name); taken; _, taken = result.Lookup(name) {
		name = "_" + name
	}
	return append(value.Object{{Name: name, Value: value.String(sentence)}}, result...)
}

// IncompleteBytes is the room that Incomplete takes.
func IncompleteBytes(sentence string) int {
	if sentence == "" {
		return 0
	}
	return len(`"_incomplete":"",`) + len(sentence)
}
