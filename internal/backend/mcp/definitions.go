package mcp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	// listLife is how long a changed definition can go unnoticed.
	listLife = 10 * time.Second
	// listTimeout is also how long an upstream may hang before it is replaced.
	listTimeout = 30 * time.Second
	mostPages   = 1000
)

// Pin identifies what a tool's definition, an entry of tools/list, promises:
// its input schema, output schema and annotations. The order of fields and the
// spelling of numbers do not count.
func Pin(definition value.Object) string {
	var pinned value.Object
	for _, name := range []string{"annotations", "inputSchema", "outputSchema"} {
		if part := definition.Get(name); part != nil {
			pinned = append(pinned, value.Field{Name: name, Value: part})
		}
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(value.Canonical(pinned)))
}

// definition is what Postern keeps of an upstream's tool. Its words are not among it.
type definition struct {
	pin      string
	readOnly bool
	// schema is read only for the arguments that it wants repeated as headers.
	schema mcp.Tool
	// flaw is why the tool cannot be used, if it cannot.
	flaw string
}

type toolList map[string]*definition

type listing struct {
	tools   toolList
	fetched time.Time
}

// admit holds a call against the tool's definition.
func (l toolList) admit(call Call, reading bool) (*definition, error) {
	refuse := func(format string, a ...any) (*definition, error) {
		return nil, &definitionError{tool: call.Tool, problem: fmt.Sprintf(format, a...)}
	}
	d, listed := l[call.Tool]
	switch {
	case !listed:
		return refuse("is not in the upstream's list; check its name, and what the credential may see")
	case d.flaw != "":
		return refuse("%s", d.flaw)
	case call.Pin != "" && call.Pin != d.pin:
		return refuse("has the pin %s, and the catalog has %s; review the change with `postern import mcp --update`, which renews the pin", d.pin, call.Pin)
	case reading && !call.Safe && !d.readOnly:
		return refuse("does not declare readOnlyHint, and its step runs as a read; " +
			"mark the step `safe: true` if it only reads, or else make it a step of a write tool, with `safe: false`")
	default:
		return d, nil
	}
}

// add lets a definition that cannot be read spoil no other. It returns what it could read.
func (l toolList) add(entry jsontext.Value, within value.Limits) (name string, fields value.Object) {
	var named map[string]jsontext.Value
	if json.Unmarshal(entry, &named, lenient) != nil || json.Unmarshal(named["name"], &name, lenient) != nil {
		return "", nil
	}
	parsed, err := value.ParseReply(entry, within)
	if err != nil {
		l[name] = &definition{flaw: "has a definition that is nested past the catalog's limits"}
		return name, nil
	}
	fields, _ = parsed.(value.Object)
	annotations, _ := fields.Get("annotations").(value.Object)
	d := &definition{pin: Pin(fields), readOnly: annotations.Get("readOnlyHint") == value.Bool(true)}
	d.schema.RawInputSchema = []byte(named["inputSchema"])
	if twin, listed := l[name]; listed && (twin.pin != d.pin || twin.flaw != "") {
		d.flaw = "is listed twice, with different definitions"
	}
	l[name] = d
	return name, fields
}

// tools returns a recent list, fetched once for all the calls that wait for it.
// A connection that cannot give one is retired.
func (c *Client) tools(ctx context.Context, held *slot, caller tool.Caller) (toolList, error) {
	connection := held.connection
	if !connection.wire.usable() {
		c.pool.retire(held)
		return nil, errBroken
	}
	if known := connection.listing.Load(); known != nil && c.now().Sub(known.fetched) < listLife {
		return known.tools, nil
	}
	fetching := connection.lister.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(c.pool.life, listTimeout)
		defer cancel()
		tools, err := connection.list(ctx, caller, c.limits)
		if err != nil {
			c.pool.retire(held)
			return nil, err
		}
		connection.listing.Store(&listing{tools: tools, fetched: c.now()})
		return tools, nil
	})
	select {
	case fetched := <-fetching:
		tools, _ := fetched.Val.(toolList)
		return tools, fetched.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *connection) list(ctx context.Context, caller tool.Caller, within value.Limits) (toolList, error) {
	tools := toolList{}
	err := c.eachTool(ctx, caller, within, func(entry jsontext.Value, _ redactor) { tools.add(entry, within) })
	return tools, err
}

// eachTool reads every page, up to a cursor that it has followed before. Together they count as one reply.
func (c *connection) eachTool(ctx context.Context, caller tool.Caller, within value.Limits, visit func(jsontext.Value, redactor)) error {
	room := within.ReplyBytes
	r := request{caller: caller, method: methodList}
	followed := map[string]bool{}
	for range mostPages {
		var page struct {
			Tools      []jsontext.Value
			NextCursor string
		}
		a, err := c.fetch(ctx, r, &page)
		if err != nil {
			return err
		}
		if room -= len(a.result); room < 0 {
			return fmt.Errorf("%s: %w", methodList, errTooLarge)
		}
		for _, entry := range page.Tools {
			visit(entry, a.hide)
		}
		if page.NextCursor == "" || followed[page.NextCursor] {
			return nil
		}
		followed[page.NextCursor] = true
		r.params = value.Object{{Name: "cursor", Value: value.String(page.NextCursor)}}
	}
	return fmt.Errorf("%s has more than %d pages", methodList, mostPages)
}
