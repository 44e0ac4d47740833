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
	// Cursor adds cursor alone.
	Cursor bool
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

// Advice is what the arguments of every write share, for the server's instructions.
const Advice = "Each write takes effect at most once. Give each action a new idempotency_key of a few characters, and retry only with the same key and arguments. " +
	"If a reply is lost, postern_get_operation finds it by that key. A write with `after` may be sent at once with the one that it waits for. " +
	"Copy a proof or a confirmation exactly."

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
	if a.Paging != nil || a.Sections || a.Cursor {
		all = append(all, own{
			"cursor",
			textSchema(longestCursor, "To get the next page: the last result's next_cursor, with the other arguments unchanged."),
			func(c *tool.Call, v value.Value) { c.Cursor = value.Text(v) },
		})
	}
	if len(a.Provers) > 0 {
		about := "From the result of " + strings.Join(a.Provers, " or ") + "."
		if a.ProofOptional {
			about += " Only some results need it."
		}
		all = append(all, own{
			"proof",
			textSchema(longestProof, about),
			func(c *tool.Call, v value.Value) { c.Proof = value.Text(v) },
		})
	}
	if a.Confirm {
		all = append(all, own{
			"confirmation",
			textSchema(longestProof, "Omit it to get one. Send it once the user agrees."),
			func(c *tool.Call, v value.Value) { c.Confirmation = value.Text(v) },
		})
	}
	if a.Write {
		all = append(all,
			own{
				"idempotency_key",
				textSchema(longestKey, "New for each action, the same for a retry. Finds a lost reply."),
				func(c *tool.Call, v value.Value) { c.IdempotencyKey = value.Text(v) },
			},
			own{
				"repeat_of",
				textSchema(longestOperationID, "The operation_id that the user wants done again. Never for a retry."),
				func(c *tool.Call, v value.Value) { c.RepeatOf = value.Text(v) },
			},
			own{
				"after",
				textSchema(longestKey, "The idempotency_key of a write that must succeed first."),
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
