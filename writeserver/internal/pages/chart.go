package pages

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	chartDays    = 14
	chartTimeout = 3 * time.Second
	day          = 24 * time.Hour
	// In pixels. The least keeps one unknown among thousands of successes in sight.
	baseline, tallestBar, leastSlice = 132.0, 90.0, 5.0
)

// chart is stacked bars of writes by outcome, one for each day.
type chart struct {
	Bars   []bar
	Totals []slice
}

type bar struct {
	Day    time.Time
	Total  int64
	Slices []slice
	// Left, Middle and Width are percentages, so that the chart stretches and its text does not.
	Left, Middle, Width float64
	Top                 float64
}

type slice struct {
	Outcome   operation.Status
	Count     int64
	Y, Height float64
}

// chart follows the filter's caller and tool. The trail is shown without it, rather than wait.
func (p *Pages) chart(ctx context.Context, filter chain.Filter) *chart {
	ctx, cancel := context.WithTimeout(ctx, chartTimeout)
	defer cancel()
	first := time.Now().UTC().Truncate(day).AddDate(0, 0, 1-chartDays)
	buckets, err := p.chain.CountOutcomes(ctx, chain.Filter{Caller: filter.Caller, Tool: filter.Tool, Since: first, Current: true}, day)
	if err != nil {
		p.log.Warn("the chart of outcomes could not be counted", "error", err)
		return nil
	}
	return chartOf(first, buckets)
}

func chartOf(first time.Time, buckets []chain.Bucket) *chart {
	counts := map[int64]map[string]int64{}
	for _, bucket := range buckets {
		counts[bucket.Start.Unix()] = bucket.Counts
	}
	c := &chart{Totals: []slice{
		{Outcome: operation.Succeeded}, {Outcome: operation.NotExecuted}, {Outcome: operation.Failed},
		{Outcome: operation.Unknown}, {Outcome: operation.PartlyDone}, {Outcome: operation.Undone},
	}}
	most := int64(1)
	for i := range chartDays {
		b := bar{Day: first.AddDate(0, 0, i)}
		for j, total := range c.Totals {
			n := counts[b.Day.Unix()][string(total.Outcome)]
			b.Slices = append(b.Slices, slice{Outcome: total.Outcome, Count: n})
			b.Total += n
			c.Totals[j].Count += n
		}
		c.Bars, most = append(c.Bars, b), max(most, b.Total)
	}
	for i := range c.Bars {
		c.Bars[i].place(i, most)
	}
	return c
}

func (b *bar) place(position int, most int64) {
	const pitch = 100.0 / chartDays
	b.Middle, b.Width, b.Top = (float64(position)+0.5)*pitch, 0.64*pitch, baseline
	b.Left = b.Middle - b.Width/2
	for i := range b.Slices {
		if s := &b.Slices[i]; s.Count > 0 {
			s.Height = max(leastSlice, tallestBar*float64(s.Count)/float64(most))
			b.Top -= s.Height
			s.Y = b.Top
		}
	}
}
