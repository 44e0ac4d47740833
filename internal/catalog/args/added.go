package args

import (
	"strings"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Added says which of its own arguments the gateway adds to a tool.
type Added struct {
	// Paging adds limit and cursor.
	Paging *Paging
	// Lines says that limit counts lines of a text.
	Lines bool
	// Sections adds section and cursor.
	Sections bool
	// Write adds idempotency_key, repeat_of and after.
	Write bool
	// Provers, if any, are the tools whose result holds the proof that this adds.
	Provers []string
	// ProofOptional says that only part of the result needs the proof.
	ProofOptional bool
	// Confirm adds confirmation.
	Confirm bool
}

// Paging bounds the limit argument.
type Paging struct{ Default, Max int }

// The most characters in each of the gateway's text arguments.
const (
	longestCursor      = 4096
	longestSection     = 256
	longestProof       = 4096
	longestKey         = 256
	longestOperationID = 128
)

// own is an argument of the gateway's.
type own struct {
	name   string
	schema value.Object
	set    func(*tool.Call, value.Value)
}

// isSecret holds for what lets a call through a gate, which no error may quote.
func (o own) isSecret() bool { return o.name == "proof" || o.name == "confirmation" }

func (a Added) arguments() []own {
	var all []own
	if a.Paging != nil {
		all = append(all, own{"limit", a.limitSchema(), func(c *tool.Call, v value.Value) { c.Limit = intOf(v) }})
	}
	if a.Sections {
		all = append(all, own{
			"section",
			textSchema(longestSection, "To read one section: its id from the outline. Leave it out to get the outline."),
			func(c *tool.Call, v value.Value) { c.Section = value.Text(v) },
		})
	}
	if a.Paging != nil || a.Sections {
		all = append(all, own{
			"cursor",
			textSchema(longestCursor, "To get the next page: the last result's next_cursor, with the other arguments unchanged."),
			func(c *tool.Call, v value.Value) { c.Cursor = value.Text(v) },
		})
	}
	if len(a.Provers) > 0 {
		need := "Required"
		if a.ProofOptional {
			need = "To see a result that needs one"
		}
		all = append(all, own{
			"proof",
			textSchema(longestProof, need+": the proof from the result of "+strings.Join(a.Provers, " or ")+", exactly as given."),
			func(c *tool.Call, v value.Value) { c.Proof = value.Text(v) },
		})
	}
	if a.Confirm {
		all = append(all, own{
			"confirmation",
			textSchema(longestProof, "Leave it out at first, to get a preview and a confirmation. Send that back once the user agrees."),
			func(c *tool.Call, v value.Value) { c.Confirmation = value.Text(v) },
		})
	}
	if a.Write {
		all = append(all,
			own{
				"idempotency_key",
				textSchema(longestKey, "Any unique text that names this action. Send the same key when you retry, and a new one for a new action."),
				func(c *tool.Call, v value.Value) { c.IdempotencyKey = value.Text(v) },
			},
			own{
				"repeat_of",
				textSchema(longestOperationID, "Only when the user wants an identical action done again: the earlier operation_id. Never for a retry."),
				func(c *tool.Call, v value.Value) { c.RepeatOf = value.Text(v) },
			},
			own{
				"after",
				textSchema(longestKey, "The idempotency_key of a write that must succeed first. This call waits for it, so both may be sent at once."),
				func(c *tool.Call, v value.Value) { c.After = value.Text(v) },
			},
		)
	}
	return all
}

func (a Added) limitSchema() value.Object {
	unit := "items"
	if a.Lines {
		unit = "lines"
	}
	return value.Object{
		{Name: "type", Value: value.String("integer")},
		{Name: "minimum", Value: value.Int(1)},
		{Name: "maximum", Value: value.Int(a.Paging.Max)},
		{Name: "default", Value: value.Int(a.Paging.Default)},
		{Name: "description", Value: value.String("The most " + unit + " to show in one page.")},
	}
}

func textSchema(longest int, description string) value.Object {
	return value.Object{
		{Name: "type", Value: value.String("string")},
		{Name: "maxLength", Value: value.Int(longest)},
		{Name: "description", Value: value.String(description)},
	}
}

// intOf reads a value that its schema has already bounded.
func intOf(v value.Value) int {
	number, _ := v.(value.Number)
	i, _ := number.Int64()
	return int(i)
}
