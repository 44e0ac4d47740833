package openapi

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/value"
)

// longestImport is a last resort: the other bounds keep any sound document far from it.
const longestImport = 3 * time.Minute

var knownVersion = regexp.MustCompile(`^3\.[012](\.|$)`)

// document is an OpenAPI document, and those that it has been seen to refer to.
type document struct {
	root    value.Object
	address *url.URL
	swagger bool

	externalRefs bool
	// ctx, deadline and room bound the reading of other files.
	ctx      context.Context
	deadline time.Time
	room     int64

	files           map[string]*file
	targets, inputs map[string]target
	heirs           func() map[string][]string
	// notes are on the document as a whole.
	notes []string
}

func (d *document) notef(format string, a ...any) {
	const most = 20
	if len(d.notes) < most {
		d.notes = append(d.notes, fmt.Sprintf(format, a...))
	} else if len(d.notes) == most {
		d.notes = append(d.notes, "the document has more such faults than these")
	}
}

func open(ctx context.Context, source string, externalRefs bool) (*document, error) {
	address, err := locate(source)
	if err != nil {
		return nil, err
	}
	content, address, err := read(ctx, address, maxBytes)
	if err != nil {
		return nil, err
	}
	return newDocument(ctx, address, content, externalRefs)
}

func newDocument(ctx context.Context, address *url.URL, content []byte, externalRefs bool) (*document, error) {
	d := &document{
		address: address, externalRefs: externalRefs, targets: map[string]target{}, inputs: map[string]target{},
		ctx: ctx, deadline: time.Now().Add(longestImport), room: int64(maxBytes - len(content)),
	}
	parsed, err := d.parse(shown(address), content)
	if err != nil {
		return nil, err
	}
	d.root, d.files, d.heirs = object(parsed), map[string]*file{address.String(): {root: parsed}}, sync.OnceValue(d.findHeirs)
	// A document may refer to itself by the address that it gives itself.
	if self, err := address.Parse(text(d.root, "$self")); err == nil {
		d.files[self.String()] = d.files[address.String()]
	}
	switch swagger, openapi := text(d.root, "swagger"), text(d.root, "openapi"); {
	case swagger == "2.0" || swagger == "2":
		d.swagger = true
	case swagger+openapi == "":
		return nil, fmt.Errorf("%s has no `openapi` or `swagger` key; give an OpenAPI document", shown(address))
	case !knownVersion.MatchString(openapi):
		return nil, fmt.Errorf("%s is of version %q; convert it to Swagger 2.0, or OpenAPI 3.0, 3.1 or 3.2", shown(address), value.Shorten(swagger+openapi, 20))
	}
	return d, nil
}

func (d *document) inTime() error {
	if time.Now().After(d.deadline) {
		return errors.New("the document takes too long to read; import a part of it")
	}
	return nil
}
