package openapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// The names, folded, of the query parameters that page a list.
var (
	sizeNames = wordSet("limit perpage pagesize pagelimit maxresults")
	// looseSizeNames may as well be filters.
	looseSizeNames = wordSet("size top")
	numberNames    = wordSet("page pagenumber pagenum pageno")
	offsetNames    = wordSet("offset pageoffset skip startat")
	tokenNames     = wordSet("cursor startcursor nextcursor pagecursor pagetoken nextpagetoken nexttoken continuationtoken marker")
	// lastIDNames take the id of the last item seen.
	lastIDNames = wordSet("startingafter")
)

// usualLimit is the catalog's own bound on a page.
const usualLimit = 100

// paging is how the gateway's limit and cursor drive an operation's own parameters.
type paging struct {
	parameters map[string]string
	returns    value.Object
}

// paging is empty unless there is a way to every page. The parameters then stay arguments.
func (r *request) paging(l listing, headers []string) paging {
	name, expression, next := r.pagedBy(l, headers)
	if name == "" {
		return paging{}
	}
	p := paging{parameters: map[string]string{name: expression}}
	if size, schema := r.pageSize(); size.name != "" && schema.keys.Get("enum") == nil {
		least, _ := integer(schema.keys, "minimum")
		if most, _ := integer(schema.keys, "maximum"); least <= 1 {
			if p.parameters[size.name] = "page.size"; most > 0 && most < usualLimit {
				p.returns = mapping("limit", mapping("max", value.Int(most)))
			}
		}
	}
	p.returns = with(with(p.returns, "total", value.String(l.totalIn(headers))), "next", value.String(next))
	return p
}

func (r *request) pageSize() (parameter, outline) {
	if size, schema := r.queryNamed(sizeNames); size.name != "" {
		return size, schema
	}
	if size, schema := r.queryNamed(looseSizeNames); counts(schema) {
		return size, schema
	}
	return parameter{}, outline{}
}

// pagedBy returns the parameter that picks a page, its expression, and any for `returns.next`.
func (r *request) pagedBy(l listing, headers []string) (name, expression, next string) {
	token, _ := r.queryNamed(tokenNames)
	lastID, _ := r.queryNamed(lastIDNames)
	number, numberSchema := r.queryNamed(numberNames)
	offset, offsetSchema := r.queryNamed(offsetNames)
	switch {
	case token.name != "" && !token.required && l.next != "":
		return token.name, "page.token", l.next
	case token.name != "" && !token.required && slices.Contains(headers, "link"):
		return token.name, "page.token", selecting("steps.last.links.next.query", token.name)
	case lastID.name != "" && l.hasMore != "" && l.item.properties.Get("id") != nil:
		return lastID.name, "page.token", fmt.Sprintf("%[1]s ? %[2]s[size(%[2]s) - 1].id : \"\"", l.hasMore, l.at)
	case token.name != "" || lastID.name != "":
	case counts(numberSchema):
		return number.name, []string{"page.number - 1", "page.number"}[r.first(number, 1)], ""
	case counts(offsetSchema) && !countsPages.MatchString(offset.description):
		return offset.name, []string{"page.offset", "page.offset + 1"}[r.first(offset, 0)], ""
	}
	return "", "", ""
}

// pagingWord matches the folded name of a parameter that may pick or bound a page, though not how.
var pagingWord = regexp.MustCompile(`page|paging|pagination|cursor|offset|limit|marker|continu|skip|token$|bookmark|scroll|` +
	`^(after|before|since|until|from|start|starting|ending|max|min|last|first|next)(id|key|index|after|before|seen|row|result|results|items|records|count)?$|` +
	`^(count|size|top|take|rows|num|per|batchsize|range)$`)

var (
	// pagingHeader leaves out Link and the totals, which the gateway heeds by itself.
	pagingHeader = regexp.MustCompile(`pag(e|ing|ination)|cursor|next|more|continu|marker`)
	pagesInWords = regexp.MustCompile(`(?i)\b(pagina|paged\b|paging\b|per page|page (number|index|size|of results)|(next|first|which) page)`)
	// countsPages tells of an offset that may not count items.
	countsPages = regexp.MustCompile(`(?i)\b(number of pages|many pages|pages to skip|in pages|page (number|index))`)
)

// mayBePartial reports whether anything hints that one reply is not the whole list.
func (r *request) mayBePartial(l listing, headers []string) bool {
	if slices.ContainsFunc(headers, pagingHeader.MatchString) || pagesInWords.MatchString(text(r.keys, "summary")+" "+text(r.keys, "description")) {
		return true
	}
	return l.hints || l.total+l.next+l.hasMore != "" || slices.ContainsFunc(r.parameters, func(p parameter) bool {
		name, schema := folded(p.name), r.doc.outline(p.schema)
		isFilter := strings.HasPrefix(text(schema.keys, "format"), "date") || schema.kind() == "boolean"
		return (p.in == "query" || p.in == "header") && !isFilter && !r.looksSecret(p) && (pagingWord.MatchString(name) || offsetNames[name] || pagesInWords.MatchString(p.description))
	})
}

// queryNamed returns the first query parameter that has one of the names.
func (r *request) queryNamed(names map[string]bool) (parameter, outline) {
	for _, p := range r.parameters {
		if p.in == "query" && names[folded(p.name)] {
			return p, r.doc.outline(p.schema)
		}
	}
	return parameter{}, outline{}
}

func counts(schema outline) bool { return schema.kind() == "integer" || schema.kind() == "number" }
