package openapi

import "slices"

const replyBody = "steps.last.body"

// The names, folded, of what may stand beside a list in its envelope.
var (
	totalNames = wordSet("total totalcount totalsize totalitems totalresults totalelements totalentries totalrecords")
	nextNames  = wordSet("nextcursor nextpagetoken nexttoken nextmarker continuationtoken")
	// boxNames hold more such properties.
	boxNames  = wordSet("meta metadata responsemetadata pagination paging pageinfo")
	pageNames = wordSet("links count size limit offset start startat maxresults page pages pagesize perpage totalpages " +
		"next previous prev nextpage previouspage cursor hasmore incompleteresults")
	otherNames = wordSet("ok success object kind etag url self errors warnings requestid")
)

// listing says where a reply has its list. Each expression may be empty.
type listing struct {
	// at is empty if the list is the whole reply.
	at                   string
	item                 outline
	total, next, hasMore string
	// hints is set if the envelope has any other word of pages.
	hints bool
}

// listIn finds the list of a reply that is one, or that has one and nothing else of substance.
func (d *document) listIn(schema outline) (listing, bool) {
	if schema.kind() == "array" {
		return listing{item: d.outline(schema.keys.Get("items"))}, true
	}
	var l listing
	for _, property := range schema.properties {
		name, at, inner := folded(property.Name), selecting(replyBody, property.Name), d.outline(property.Value)
		switch {
		case l.note(name, at, inner) || otherNames[name]:
		case pageNames[name]:
			l.hints = true
		case boxNames[name]:
			l.hints = true
			for _, boxed := range inner.properties {
				l.note(folded(boxed.Name), selecting(at, boxed.Name), d.outline(boxed.Value))
			}
		case inner.kind() == "array" && l.at == "":
			l.at, l.item = at, d.outline(inner.keys.Get("items"))
		default:
			return listing{}, false
		}
	}
	return l, l.at != "" && !schema.partial
}

// note keeps a property that tells of the rest of the list, and reports whether it is one.
func (l *listing) note(name, at string, schema outline) bool {
	switch {
	case totalNames[name] && schema.kind() == "integer":
		l.total = at
	case nextNames[name]:
		l.next = at
	case name == "hasmore" && schema.kind() == "boolean":
		l.hasMore = at
	default:
		return false
	}
	return true
}

// totalIn is the expression for the list's length, from the body or else a header.
func (l listing) totalIn(headers []string) string {
	for _, name := range []string{"x-total-count", "x-total"} {
		if l.total == "" && slices.Contains(headers, name) {
			return selecting("steps.last.headers", name)
		}
	}
	return l.total
}
