package command

import (
	"errors"
	"regexp"
	"strconv"
	"time"
)

const day = 24 * time.Hour

var wholeDays = regexp.MustCompile(`^([0-9]{1,5})d$`)

// moment is a flag that holds a time: RFC 3339, the start of a date in UTC, or a duration ago.
type moment struct{ at *time.Time }

func (m moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		// The year 1 would read as no time at all.
		if at, err := time.Parse(layout, text); err == nil && at.Year() > 1 {
			*m.at = at
			return nil
		}
	}
	if age(m).Set(text) != nil {
		return errors.New("write a time with its zone (2026-03-01T09:30:00Z), a date (2026-03-01) or a duration ago (90m, 36h, 30d)")
	}
	return nil
}

func (moment) String() string { return "" }
func (moment) Type() string   { return "TIME" }

// age is a flag that holds the time a duration ago.
type age moment

func (a age) Set(text string) error {
	d, err := time.ParseDuration(text)
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		var days int
		days, err = strconv.Atoi(match[1])
		d = time.Duration(days) * day
	}
	if err != nil || d < 0 {
		return errors.New("write a duration with its unit, such as 90m, 36h or 30d")
	}
	*a.at = time.Now().Add(-d)
	return nil
}

func (age) String() string { return "" }
func (age) Type() string   { return "DURATION" }
