package shape

import (
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// The names, in lower case and without punctuation, by which a list's envelope tells of other pages.
var (
	moreNames  = strings.Fields("more hasmore hasnext hasnextpage incompleteresults istruncated")
	lastNames  = strings.Fields("islast islastpage lastpage")
	pageCounts = strings.Fields("totalpages pagecount lastpage")
	nextNames  = strings.Fields("next nextpage nextcursor nexttoken nextpagetoken nextlink odatanextlink nexturl nextpageurl nextrecordsurl nextmarker continuationtoken")
	totalNames = strings.Fields("total count totalcount totalsize totalitems totalresults totalelements totalentries totalrecords")

	punctuation = strings.NewReplacer("_", "", "-", "", "@", "", ".", "")
)

// isPartial reports whether the fetched items are one page of several: by the total that the tool states,
// or else by any sign in their reply. A sign only ever takes a total away, so a wrong one makes no result untrue.
func (s shaper) isPartial(fetched int, total int64, stated bool) bool {
	if stated {
		return total > int64(fetched)
	}
	replies, _ := s.Vars.Get("steps").(value.Object)
	return slices.ContainsFunc(replies, func(reply value.Field) bool {
		fields, _ := reply.Value.(value.Object)
		isSource := (s.returns.At == nil && reply.Name == "last") || catalog.Uses(s.returns.At.Uses()).Touch("steps", reply.Name)
		return isSource && showsOtherPages(fields)
	})
}

func showsOtherPages(reply value.Object) bool {
	links, _ := reply.Get("links").(value.Object)
	headers, _ := reply.Get("headers").(value.Object)
	_, ofRange, _ := strings.Cut(value.Text(headers.Get("content-range")), "/")
	e := envelope{stated: max(countIn(headers.Get("x-total-count")), countIn(headers.Get("x-total")), countIn(value.String(ofRange)))}
	e.read(reply.Get("body"))
	return links.Get("next") != nil || links.Get("prev") != nil || reply.Get("status") == value.Int(http.StatusPartialContent) ||
		countIn(headers.Get("x-next-page")) > 0 || e.continues || e.stated > e.longest
}

// envelope is what a body says around its lists.
type envelope struct {
	continues bool
	// stated is the largest total that it names, and longest the length of its longest list.
	stated, longest int64
}

func (e *envelope) read(v value.Value) {
	list, _ := v.(value.List)
	e.longest = max(e.longest, int64(len(list)))
	fields, _ := v.(value.Object)
	// The total of an order, which has an id, does not count its lines.
	isRecord := fields.Get("id") != nil
	for _, field := range fields {
		switch name := punctuation.Replace(strings.ToLower(field.Name)); {
		case slices.Contains(moreNames, name):
			e.continues = e.continues || field.Value == value.Bool(true)
		case slices.Contains(lastNames, name) && field.Value == value.Bool(false):
			e.continues = true
		case slices.Contains(nextNames, name) && (!isRecord || name != "next"):
			e.continues = e.continues || !slices.Contains([]string{"", "0", "false", "{}"}, value.Text(field.Value))
		case isRecord:
		case slices.Contains(pageCounts, name):
			e.continues = e.continues || countIn(field.Value) > 1
		case slices.Contains(totalNames, name):
			e.stated = max(e.stated, countIn(field.Value))
		}
		e.read(field.Value)
	}
}

func countIn(v value.Value) int64 {
	count, _ := value.Number(value.Text(v)).Int64()
	return count
}
