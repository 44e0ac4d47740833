package sqlite

import (
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
)

// byInstant is a collation. SQLite keeps a time as text in whichever form its
// writer chose, and would put "2026-01-01 14:00:00" before "2026-01-01T12:00:00Z".
const byInstant = "postern_instant"

// nearbyDays follows a comparison by instant, which no index can serve, with one by text that it
// implies. In every form a time starts with its date, which no offset moves by more than a day.
func nearbyDays(r sql.Request, i int) string {
	place := r.PlaceOf(i)
	// Without a date there is no bound: all texts lie between the empty one and any blob.
	from := func(slot int) string {
		return " AND " + place.Operand + " >= coalesce(date(" + placeholderOf(r, slot) + ", '-1 day'), '')"
	}
	until := " AND " + place.Operand + " < coalesce(date(" + placeholderOf(r, i) + ", '+2 days'), x'')"
	switch {
	case place.Operand == "":
		return ""
	case place.Relation == sqltext.Equal:
		return from(i) + until
	case place.Relation == sqltext.Above:
		return from(i)
	case place.Relation == sqltext.Below:
		return until
	case place.Relation == sqltext.Between:
		return from(i-1) + until
	default:
		return ""
	}
}

func compareInstants(a, b string) int {
	x, aIsTime := instantOf(a)
	y, bIsTime := instantOf(b)
	if aIsTime && bIsTime {
		return x.Compare(y)
	}
	return strings.Compare(sortable(a, x, aIsTime), sortable(b, y, bIsTime))
}

// sortable puts times in one order with other texts, as a collation must.
func sortable(text string, instant time.Time, isTime bool) string {
	if isTime {
		return instant.UTC().Format(time.DateTime + ".000000000")
	}
	return text
}

// instantOf reads the forms that results show as times. One without a zone is in UTC.
func instantOf(text string) (time.Time, bool) {
	const date = len(time.DateOnly)
	text, _, _ = strings.Cut(text, " m=") // Go's time.Time.String ends so.
	if len(text) > date && (text[date] == 'T' || text[date] == 't') {
		text = text[:date] + " " + strings.ToUpper(text[date+1:])
	}
	for _, layout := range []string{
		time.DateTime, time.DateTime + "Z07:00", time.DateTime + " Z07:00", time.DateTime + " -0700 MST",
		time.DateOnly, "2006-01-02 15:04", "2006-01-02 15:04Z07:00",
	} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant, instant.UTC().Year() <= 9999 // A longer year would sort otherwise as text.
		}
	}
	return time.Time{}, false
}
