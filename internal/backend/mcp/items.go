package mcp

import (
	"errors"

	"github.com/postern-mcp/postern/internal/value"
)

// wrappedList finds the list that the Python SDK puts under `result`, since
// structured content had to be an object.
func wrappedList(structured value.Value) (value.List, bool) {
	object, _ := structured.(value.Object)
	list, isList := object.Get("result").(value.List)
	return list, isList && len(object) == 1
}

// itemsOf takes each text block for an item, if all are of one sort. A heading
// among objects is no item, and would make their count wrong.
func itemsOf(texts []string, within value.Limits) (value.List, bool) {
	items, objects, allJSON := make(value.List, len(texts)), 0, true
	for i, text := range texts {
		item, err := value.ParseReply([]byte(text), within)
		switch item.(type) {
		case value.List:
			return nil, false
		case value.Object:
			objects++
		}
		if err != nil && errors.Is(unreadable(err), errOverLimit) {
			return nil, false
		}
		items[i], allJSON = item, allJSON && err == nil
	}
	if objects == 0 && !allJSON {
		return value.Strings(texts), true
	}
	return items, objects == 0 || objects == len(items)
}
