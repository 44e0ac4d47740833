package shape

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/value"
)

// listing places the fetched items in the whole list. Either the tool's
// request named the page, or the database cut it, or all that the tool can get is here.
func (s shaper) listing(ctx context.Context, fetched value.List) (l listing, err error) {
	switch {
	case s.page.askedOfBackend():
		return s.backendPage(ctx, fetched)
	case s.returns.At == nil && s.Last != nil && s.Last.Partial != nil:
		l = listing{items: fetched, more: s.Last.Partial.More}
		l.total, err = s.databaseTotal(ctx, l)
	default:
		l = listing{items: fetched[min(s.page.offset, len(fetched)):]}
		l.total, err = totalOf(fetched, s.returns.Sums)
	}
	if err != nil {
		return l, err
	}
	count, stated, err := s.statedTotal(ctx, l.total.Count)
	if s.Last != nil && s.Last.Partial == nil && s.isPartial(len(fetched), count, stated) {
		l.more, l.outOfReach, l.total.AtLeast, l.total.Sums = true, true, true, nil
	}
	l.total.Count, l.total.AtLeast = count, l.total.AtLeast && !stated
	return l, err
}

// databaseTotal asks the database only what the page does not show.
func (s shaper) databaseTotal(ctx context.Context, l listing) (*backend.Total, error) {
	seen := int64(s.page.offset + len(l.items))
	switch {
	case !l.more && s.page.offset == 0:
		return totalOf(l.items, s.returns.Sums)
	case !l.more && len(l.items) > 0 && len(s.returns.Sums) == 0:
		return &backend.Total{Count: seen}, nil
	}
	total, err := s.Last.Partial.Total(ctx, s.returns.Sums)
	if total.AtLeast && l.more {
		total.Count = max(total.Count, seen+1)
	}
	return &total, err
}

// backendPage ends the list by the surest sign that the tool gives: an empty
// token, then the total, then a page that is not full and has none after it.
func (s shaper) backendPage(ctx context.Context, fetched value.List) (listing, error) {
	l := listing{items: fetched[min(s.page.skip, len(fetched)):]}
	seen := int64(s.page.offset + len(l.items))
	count, stated, err := s.statedTotal(ctx, seen)
	if err != nil {
		return l, err
	}
	switch {
	case s.returns.Next != nil:
		token, err := s.returns.Next.Optional(ctx, s.Vars)
		if err != nil {
			return l, err
		}
		l.token = value.Text(token)
		l.more = l.token != ""
	case stated:
		l.more = len(fetched) > 0 && seen < count
	case !s.Tool.CanTurnPage():
		l.more = len(fetched) >= s.page.size || s.isPartial(len(fetched), count, stated)
	default:
		l.more = len(fetched) >= s.page.size || (s.mayBeCapped(fetched) && s.anotherPageFollows(ctx, l, fetched))
	}
	l.total = &backend.Total{Count: count, AtLeast: l.more && !stated}
	l.outOfReach = !s.Tool.CanTurnPage()
	return l, nil
}

// statedTotal evaluates `returns.total`, and gives the fallback if that is absent.
func (s shaper) statedTotal(ctx context.Context, fallback int64) (count int64, stated bool, err error) {
	if s.returns.Total == nil {
		return fallback, false, nil
	}
	v, err := s.returns.Total.Optional(ctx, s.Vars)
	if v == nil {
		return fallback, false, err
	}
	whole, _ := value.Number(value.Text(v)).Whole()
	if count, stated = whole.Int64(); !stated {
		return 0, false, errors.New("`returns.total` is not a whole number")
	}
	return count, true, nil
}

// mostTermDigits keeps a sum cheap, since a reply may hold 1e99999. A longer text is cut, and so is no number.
const mostTermDigits = 1000

// totalOf counts and adds up a list that is all here. As in SQL, a null adds nothing.
func totalOf(items value.List, sums []string) (*backend.Total, error) {
	total := &backend.Total{Count: int64(len(items))}
	for _, name := range sums {
		var sum apd.Decimal
		found := len(items) == 0
		for _, item := range items {
			fields, _ := item.(value.Object)
			v, has := fields.Lookup(name)
			if found = found || has; v == nil {
				continue
			}
			term, _, err := apd.NewFromString(value.Shorten(value.Text(v), mostTermDigits))
			if err == nil && (term.Exponent > mostTermDigits || term.Exponent < -mostTermDigits) {
				return nil, fmt.Errorf("`returns.sums` names %s, which has too many digits to add", name)
			}
			if err != nil {
				return nil, fmt.Errorf("`returns.sums` names %s, which is not a number", name)
			}
			if _, err := apd.BaseContext.Add(&sum, &sum, term); err != nil {
				return nil, fmt.Errorf("adding up %s: %w", name, err)
			}
		}
		if !found {
			return nil, fmt.Errorf("`returns.sums` names %s, which no item has", name)
		}
		total.Sums = append(total.Sums, value.Field{Name: name, Value: sumValue(&sum)})
	}
	return total, nil
}

func sumValue(sum *apd.Decimal) value.Value {
	if sum.Form != apd.Finite {
		return value.String(sum.String())
	}
	return value.FromDecimal(sum)
}
