package shape

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/value"
)

// listing is the items from the page's start on, and what is known of the rest.
type listing struct {
	items value.List
	// more is set if the backend has items after these.
	more bool
	// outOfReach is set if the tool has no way to ask for them.
	outOfReach bool
	// token is the backend's own word for its next page.
	token string
	total *backend.Total
}

func (s shaper) list(ctx context.Context, source value.Value) (value.Object, error) {
	fetched, isList := s.unwrapped(source).(value.List)
	if !isList && source != nil {
		return nil, unexpectedReply(fmt.Errorf("the value is a %T, not a list; check `returns.at`", source))
	}
	l, err := s.listing(ctx, fetched)
	if err != nil {
		return nil, err
	}
	items := make(value.List, min(len(l.items), s.page.limit))
	for i := range items {
		if items[i], err = s.pick(ctx, l.items[i]); err != nil {
			return nil, err
		}
	}
	return s.fitList(l, items, s.advice(ctx)), nil
}

// complaints matches the name of a list that may tell why there are no items.
var complaints = regexp.MustCompile(`(?i)error|^errs?$|(^|[^e])fault|fail|warning|exception|problem|violation|^(details?|message|msg|reasons?)$`)

// unwrapped finds the list in a body that holds nothing else, where the tool does not say `at`.
func (s shaper) unwrapped(source value.Value) value.Value {
	body, _ := source.(value.Object)
	if s.returns.At == nil && len(body) == 1 && !complaints.MatchString(body[0].Name) {
		if list, isList := body[0].Value.(value.List); isList {
			return list
		}
	}
	return source
}

// fitList cuts at an item, and inside one only if the first alone is too large.
func (s shaper) fitList(l listing, items value.List, advice string) value.Object {
	for {
		result := s.envelope(l, items, nil, advice)
		switch over := value.Size(result) - s.room; {
		case over <= 0 || len(items) == 0:
			return result
		case len(items) == 1:
			return shrink(items[0], s.room, func(clipped value.Value, cut value.List) value.Object {
				return s.envelope(l, value.List{clipped}, cut, advice)
			})
		default:
			items = items[:max(value.Fitting(items, value.Size(items)-over), 1)]
		}
	}
}

func (s shaper) envelope(l listing, items, cut value.List, advice string) value.Object {
	const usualFields = 5
	result := make(value.Object, 0, usualFields)
	add := func(name string, v value.Value) { result = append(result, value.Field{Name: name, Value: v}) }
	if l.total.AtLeast {
		add("total_at_least", value.Int(l.total.Count))
	} else {
		add("total", value.Int(l.total.Count))
	}
	if len(l.total.Sums) > 0 {
		add("sums", l.total.Sums)
	}
	add("showing", value.Int(len(items)))
	add("items", items)

	var hints []string
	more := l.more || len(items) < len(l.items)
	switch {
	case more && l.outOfReach && len(items) == len(l.items):
		hints = append(hints, s.outOfReachHint(len(items)))
	case more && s.Tool.ReadOnly:
		add("next_cursor", value.String(s.page.encode(s.after(l, len(items)))))
		hints = append(hints, "For more, repeat the call with cursor set to next_cursor.")
	case more:
		hints = append(hints, "The rest is left out; get it with a read tool.")
	case len(items) == 0 && s.page.offset > 0:
		hints = append(hints, "There are no more items.")
	case len(items) == 0 && s.Tool.ReadOnly:
		hints = append(hints, "Nothing matches. Widen the arguments, or tell the user that there is none.")
	}
	if len(items) > 0 && !slices.ContainsFunc(items, hasContent) && s.lacksFields(l.items[0]) {
		hints = append(hints, otherShapeHint)
	}
	if cut != nil {
		add("cut", cut)
		hints = append(hints, cutHint, cmp.Or(advice, cutAdvice))
	} else if more {
		hints = append(hints, advice)
	}
	add("hint", sentences(hints...))
	return result
}

func (s shaper) outOfReachHint(shown int) string {
	if s.page.askedOfBackend() && shown >= s.page.size {
		return "This tool gets only the start of the list. Raise limit, or narrow the arguments."
	}
	return "The service seems to have sent only a part of the list. Narrow the arguments, or tell the user that there may be more."
}

func hasContent(item value.Value) bool {
	object, isObject := item.(value.Object)
	return !isObject || len(object) > 0
}

// after is the position that follows the items shown, so that no cut skips one.
func (s shaper) after(l listing, shown int) position {
	next := s.page.position
	next.offset += shown
	switch {
	case !s.page.askedOfBackend():
	case shown < len(l.items):
		next.skip += shown
	default:
		next.number, next.skip, next.token = next.number+1, 0, l.token
	}
	return next
}
