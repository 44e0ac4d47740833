package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// These keep `about` a name for someone, and small enough for every record and log line.
const (
	mostAbout    = 8
	longestAbout = 256
)

// About names whom a call concerns.
type About []Named

// Named is one entry of `about`.
type Named struct {
	Name string
	// Digest is the same for as long as the expression means the same.
	Digest string
	*expr.Expr
}

func loadAbout(n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) (about About) {
	if len(n.Entries()) > mostAbout {
		n.Errorf("`about` has at most %d names; keep those that you would search or erase by", mostAbout)
	}
	for _, entry := range n.Entries() {
		named := Named{Name: entry.Name, Expr: config.Compiled(entry.Value, scope.Expr)}
		if !identifier.MatchString(entry.Name) || len(entry.Name) > 64 {
			entry.Key.Errorf("%q cannot be searched for as NAME=VALUE; use at most 64 letters, digits and _", entry.Name)
		}
		for _, argument := range declared {
			if argument.Sensitive && Uses(named.Uses()).Touch("args", argument.Name) {
				entry.Value.Errorf("`%s` is sensitive, and the audit chain and the log show `about`; take an id from a proof, or drop `sensitive`", argument.Name)
			}
		}
		if named.Expr != nil {
			named.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(named.Canonical())))[:8]
			about = append(about, named)
		}
	}
	return about
}

// Of returns each entry that has a value, and refuses the call if one has none.
func (about About) Of(ctx context.Context, vars value.Object) (values value.Object, refusal error) {
	for _, named := range about {
		v, err := named.Optional(ctx, vars)
		if namesSomeone(v) {
			values = append(values, value.Field{Name: named.Name, Value: v})
		} else if refusal == nil {
			refusal = named.refusal().Because(cmp.Or(err, fmt.Errorf("about.%s is no text or number of 1 to %d bytes", named.Name, longestAbout)))
		}
	}
	return values, refusal
}

func namesSomeone(v value.Value) bool {
	_, isText := v.(value.String)
	_, isNumber := v.(value.Number)
	text := value.Text(v)
	return (isText || isNumber) && text != "" && len(text) <= longestAbout
}

// refusal blames an argument only where nothing else is read.
func (n Named) refusal() *tool.Error {
	if read := n.Uses(); len(read) > 0 && len(read[0]) > 1 && !slices.ContainsFunc(read, func(p expr.Path) bool { return p[0] != "args" }) {
		return tool.Errorf(tool.InvalidArguments, "%s says whom this call is for, so it needs a value of at most %d bytes. The call did nothing.", read[0][1:], longestAbout)
	}
	return tool.Errorf(tool.Forbidden, "It cannot be told which %s this call is for, so it did nothing. Tell the user.", n.Name)
}
