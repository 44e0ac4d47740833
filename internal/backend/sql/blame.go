package sql

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// errArgument marks bad data that is shown to have come from the call's arguments.
var errArgument = errors.New("an argument is at fault")

var (
	// quotedValue finds the value in a message such as: invalid input syntax for type integer: "abc".
	quotedValue = regexp.MustCompile(`(?s)(?:: |value )(?:"(.*?)"(?: |$)|'(.*?)'(?: |$))`)
	// namedColumn finds the column that MySQL or SQLite could not store a value in.
	namedColumn = regexp.MustCompile("column \\S*?(\\w+)['`]?(?: at row \\d+|\\.)?$")
)

// blame marks err if it is bad data for which one of the request's arguments is to blame.
// The same errors come of a stored value that breaks a cast or a division.
func (r Request) blame(err error) error {
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused || !refusal.In("22") {
		return err
	}
	for i, slot := range r.Slots {
		v, place := r.Values.Get(slot.Name), r.PlaceOf(i)
		// A function that raises this class says itself that it was given a bad value.
		if v != nil && !place.Own && slot.Use != sqltext.NullTest && (errors.Is(err, ErrRaised) || refusal.comesOf(v, place, slot.Use)) {
			return fmt.Errorf("%w: %w", errArgument, err)
		}
	}
	return err
}

// comesOf goes by the best evidence that there is.
func (r *Refusal) comesOf(v value.Value, place sqltext.Place, use sqltext.Use) bool {
	column, quote := namedColumn.FindStringSubmatch(r.Message), quotedValue.FindStringSubmatch(r.Message)
	stored := !place.Searches && (place.Column != "" || place.Position > 0)
	_, isList := v.(value.List)
	switch {
	case column != nil && stored && place.Column != "":
		return strings.EqualFold(column[1], place.Column)
	case column != nil && stored:
		return true
	case quote != nil:
		return holds(v, quote[1]+quote[2], !place.Searches || r.InParameter) || r.InParameter && isList && strings.HasPrefix(quote[1], "{")
	case r.InParameter:
		return true
	case place.Searches:
		return false
	case stored && use != sqltext.Arithmetic && (r.In("22012") || strings.Contains(strings.ToUpper(r.Message), "JSON")):
		return false // Only an expression can raise these.
	default:
		return couldCause(v, r.SQLState, stored)
	}
}

// holds reports whether a quote is of v or of an item. A function may quote only the part that it could not read.
func holds(v value.Value, quote string, inPart bool) bool {
	if list, isList := v.(value.List); isList && slices.ContainsFunc(list, func(item value.Value) bool { return holds(item, quote, inPart) }) {
		return true
	}
	const longQuote = 32
	text, uncut := value.Text(v), strings.TrimSuffix(quote, "...")
	// MySQL cuts a long value.
	return text == quote || len(uncut) >= longQuote && strings.HasPrefix(text, uncut) ||
		inPart && quote != "" && strings.Contains(text, quote)
}

// couldCause goes by the sort of value that each fault takes.
func couldCause(v value.Value, state string, stored bool) bool {
	if list, isList := v.(value.List); isList && slices.ContainsFunc(list, func(item value.Value) bool { return couldCause(item, state, stored) }) {
		return true
	}
	number, notNumber := strconv.ParseFloat(value.Text(v), 64)
	switch _, isNumber := v.(value.Number); state {
	case "22012": // a division by zero
		return notNumber == nil && number == 0
	case "22021", "22P05": // an encoding, which a parameter would have broken on its arrival
		return false
	case "22003": // out of range
		return isNumber || notNumber == nil
	case "22001": // too long
		return !isNumber
	case "22P02", "22007", "2201B": // a malformed text, date or pattern; or on MySQL and SQLite a bad LIMIT
		return !isNumber || stored || number < 0 || number != math.Trunc(number)
	default:
		return true
	}
}
