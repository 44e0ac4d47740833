package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// maxHops bounds a chain of references to references.
const maxHops = 32

// target is what a reference leads to.
type target struct {
	value value.Value
	err   error
}

// follow returns the object that v refers to, or else v. Keys beside a reference come first, and so win.
func (d *document) follow(v value.Value) (value.Object, error) {
	at := object(v)
	for range maxHops {
		ref, refers := at.Get("$ref").(value.String)
		if !refers {
			return at, nil
		}
		found, err := d.resolve(string(ref))
		if err != nil {
			return nil, fmt.Errorf("the $ref %s %w", value.Shorten(string(ref), 100), err)
		}
		at = append(at.Without("$ref"), object(found)...)
	}
	return nil, errors.New("a $ref leads back to itself")
}

// contentOf returns the media types of a body or a response, any of which may be a reference.
func (d *document) contentOf(keys value.Object) value.Object {
	content := slices.Clone(object(keys.Get("content")))
	for i, media := range content {
		if followed, err := d.follow(media.Value); err == nil {
			content[i].Value = followed
		} else {
			content[i].Value = mapping("schema", media.Value) // Whoever reads the schema tells of the reference.
		}
	}
	return content
}

// resolve is an importer.Resolver.
func (d *document) resolve(ref string) (value.Value, error) {
	found, known := d.targets[ref]
	if !known {
		found.value, found.err = d.lookUp(ref)
		d.targets[ref] = found
	}
	return found.value, found.err
}

func (d *document) lookUp(ref string) (value.Value, error) {
	name, fragment, _ := strings.Cut(ref, "#")
	address := d.address
	if name != "" {
		var err error
		if address, err = d.address.Parse(name); err != nil {
			return nil, errors.New("is not an address")
		}
	}
	f := d.file(address)
	if f.err != nil {
		return nil, f.err
	}
	if schema := f.anchored(fragment); schema != nil {
		return schema, nil
	}
	if f.within == nil {
		f.within = importer.Within(f.root)
	}
	return f.within("#" + fragment)
}

// anchored returns the schema that has the $anchor, or nil.
func (f *file) anchored(anchor string) value.Value {
	if anchor == "" || anchor[0] == '/' {
		return nil
	}
	if f.anchors == nil {
		f.anchors = map[string]value.Value{}
		eachObject(f.root, func(o value.Object) { f.anchors[text(o, "$anchor")] = o })
	}
	return f.anchors[anchor]
}

func eachObject(v value.Value, visit func(value.Object)) {
	for _, item := range list(v) {
		eachObject(item, visit)
	}
	if o, isObject := v.(value.Object); isObject {
		visit(o)
		for _, field := range o {
			eachObject(field.Value, visit)
		}
	}
}

// rebase makes each reference in a file absolute, so that it means the same wherever it is met.
func rebase(root value.Value, base *url.URL) (err error) {
	eachObject(root, func(o value.Object) {
		for i, field := range o {
			ref, isText := field.Value.(value.String)
			if field.Name != "$ref" || !isText {
				continue
			}
			name, fragment, _ := strings.Cut(string(ref), "#")
			if address, malformed := base.Parse(name); malformed == nil && (isRemote(address) || !isRemote(base)) {
				o[i].Value = value.String(address.String() + "#" + fragment)
			} else {
				err = fmt.Errorf("leads to a document with the $ref %s, which is never followed", value.Shorten(name, 100))
			}
		}
	})
	return err
}
