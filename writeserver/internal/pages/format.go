package pages

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/postern-mcp/postern/internal/chain"
)

// words turns a status such as not_executed into a label.
func words(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "_", " ") }

// moment is in UTC, since a page without script cannot know the reader's zone.
func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// relative says roughly how far off a time is.
func relative(t time.Time) string {
	ahead := time.Until(t)
	var span string
	switch d := ahead.Abs(); {
	case d < time.Minute:
		span = "under a minute"
	case d < 2*time.Hour:
		span = count(int64(d/time.Minute), "minute")
	case d < 2*day:
		span = count(int64(d/time.Hour), "hour")
	default:
		span = count(int64(d/day), "day")
	}
	if ahead > 0 {
		return "in " + span
	}
	return span + " ago"
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", n, noun)
}

func nameOf(who chain.Caller) string { return cmp.Or(who.Email, who.Subject) }

// erased reports whether a part that was asked for is gone.
func erased(r chain.Record, part chain.Part) bool {
	_, had := r.Parts[part]
	return had && map[chain.Part]bool{
		chain.CallerPart: r.Caller == chain.Caller{}, chain.ArgumentsPart: r.Arguments == nil, chain.AboutPart: r.About == nil,
		chain.PreviewPart: r.Preview == nil, chain.ResultPart: r.Result == nil, chain.ReasonPart: r.Reason == "",
	}[part]
}
