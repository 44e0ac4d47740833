package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	mostOperations = 50_000
	mostParameters = 500
)

var methods = wordSet("get head post put patch delete options trace")

// operation is one method of one path, in the terms of OpenAPI 3.
type operation struct {
	doc          *document
	method, path string
	keys         value.Object
	// servers is empty unless it has others than the document's.
	servers    value.List
	parameters []parameter
	body       *body
	// logins has one entry for each way to be let in.
	logins []*login
	// unknownSchemes are asked for, and make no credential.
	unknownSchemes []string
	// fault is why it cannot be a tool.
	fault error
}

// parameter is a value outside the body, or a field of a form.
type parameter struct {
	name, in, description string
	required              bool
	schema                value.Value
	style                 string
	explode               bool
	// mediaType is set if the value is content, and has no style.
	mediaType string
	// asJSON says that the value is sent as JSON text.
	asJSON bool
	// spans says that a value in the path may hold slashes.
	spans bool
}

func (d *document) operations() (all []*operation, err error) {
	var firstFault error
	// Azure keeps apart the paths that have a query.
	for _, path := range slices.Concat(object(d.root.Get("paths")), object(d.root.Get("x-ms-paths"))) {
		if strings.HasPrefix(path.Name, "x-") {
			continue
		}
		if err := cmp.Or(d.ctx.Err(), d.inTime()); err != nil {
			return nil, err
		}
		item, err := d.follow(path.Value)
		if err != nil {
			d.notef("the path %s is left out: %v", path.Name, err)
			firstFault = cmp.Or(firstFault, fmt.Errorf("the path %s is left out: %w", path.Name, err))
		}
		if all = append(all, d.operationsOf(path.Name, item)...); len(all) > mostOperations {
			return nil, fmt.Errorf("the document has more than %d operations; import a part of it", mostOperations)
		}
	}
	switch hooks := len(object(d.root.Get("webhooks"))); {
	case len(all) == 0 && firstFault != nil:
		return nil, fmt.Errorf("the document has no operation to import, as %w", firstFault)
	case len(all) == 0:
		return nil, fmt.Errorf("%s has no operation under `paths`; give a document that has some", shown(d.address))
	case hooks > 0:
		d.notef("the webhooks are left out, as they are requests that the API sends")
	}
	return all, nil
}

func (d *document) operationsOf(path string, item value.Object) (all []*operation) {
	seen := map[string]bool{}
	for _, field := range slices.Concat(item.Without("additionalOperations"), object(item.Get("additionalOperations"))) {
		method := strings.ToLower(field.Name)
		isExtension := strings.HasPrefix(method, "x-") && method != "x-amazon-apigateway-any-method"
		if object(field.Value) == nil || isExtension || method == "parameters" || seen[method] || len(all) > mostOperations {
			continue
		}
		o := d.operation(path, item, field)
		if !methods[method] {
			o.fault = fmt.Errorf("a tool cannot send the method %s", o.method)
		}
		seen[method], all = true, append(all, o)
	}
	return all
}

func (d *document) operation(path string, item value.Object, method value.Field) *operation {
	o := &operation{doc: d, method: strings.ToUpper(method.Name), path: path}
	if o.keys, o.fault = d.follow(method.Value); o.fault != nil {
		return o
	}
	if o.servers = list(o.keys.Get("servers")); len(o.servers) == 0 {
		o.servers = list(item.Get("servers"))
	}
	if o.fault = o.readParameters(list(item.Get("parameters")), list(o.keys.Get("parameters"))); o.fault == nil {
		o.body, o.fault = o.readBody()
	}
	o.logins = o.readLogins()
	return o
}

// readParameters lets the operation's own replace the path's.
func (o *operation) readParameters(shared, own value.List) error {
	if len(shared)+len(own) > mostParameters {
		return fmt.Errorf("it has more than %d parameters", mostParameters)
	}
	for _, entry := range slices.Concat(shared, own) {
		keys, err := o.doc.follow(entry)
		if err != nil {
			return err
		}
		p := o.doc.parameter(keys)
		if p.in == "querystring" {
			if !isForm(p.mediaType) || o.doc.outline(p.schema).kind() != "object" {
				return fmt.Errorf("its whole query is one value of %s, and a tool sends only named parameters", p.mediaType)
			}
			p.in, p.name, p.mediaType = "query", cmp.Or(p.name, "query"), ""
		}
		if at := slices.IndexFunc(o.parameters, p.isSameAs); at >= 0 {
			o.parameters[at] = p
		} else {
			o.parameters = append(o.parameters, p)
		}
	}
	return nil
}

func (p parameter) isSameAs(other parameter) bool {
	return p.in == other.in && (p.name == other.name || p.in == "body" || (p.in == "header" && strings.EqualFold(p.name, other.name)))
}

// collectionStyles names each of Swagger's formats as OpenAPI 3 does, or would.
var collectionStyles = map[string]string{"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}

func (d *document) parameter(keys value.Object) parameter {
	p := parameter{
		name: text(keys, "name"), in: text(keys, "in"), description: text(keys, "description"),
		required: isTrue(keys, "required"), schema: keys.Get("schema"), spans: isTrue(keys, "x-multi-segment"),
	}
	if content := object(keys.Get("content")); len(content) > 0 {
		media, _ := d.follow(content[0].Value)
		p.schema, p.mediaType, p.asJSON = media.Get("schema"), content[0].Name, isJSON(content[0].Name)
	}
	if p.schema == nil {
		// Swagger has the schema's keywords on the parameter itself.
		p.schema = keys.Without("name", "in", "required", "description")
	}
	if !d.swagger {
		p.spans = p.spans || isTrue(keys, "allowReserved")
		return p.styled(keys)
	}
	format := text(keys, "collectionFormat")
	if p.style, p.explode = collectionStyles[format], format == "multi"; p.style == "" && format != "csv" && !p.explode {
		p.style = format
	}
	return p
}

// styled reads `style` and `explode`, of a parameter or of a form's encoding.
func (p parameter) styled(keys value.Object) parameter {
	p.style = text(keys, "style")
	p.explode = p.style == "form" || p.style == "cookie" || (p.style == "" && p.in != "path" && p.in != "header")
	if explode, given := keys.Get("explode").(value.Bool); given {
		p.explode = bool(explode)
	}
	return p
}
