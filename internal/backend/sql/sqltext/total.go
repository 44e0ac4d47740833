package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// NeedsColumns reports whether Count and Sums must be told the names of the
// statement's columns. MySQL refuses a subquery that repeats a name, so there
// the columns are numbered.
func (s *Statement) NeedsColumns() bool { return s.dialect == MySQL }

// Count yields the number of rows, and stops counting at most.
func (s *Statement) Count(most int, columns []string) Template {
	return s.over("SELECT count(*) FROM (SELECT 1 FROM", " LIMIT "+strconv.Itoa(most)+") AS postern_counted", columns)
}

// Sums yields the number of rows, and then the sum of each summed column.
func (s *Statement) Sums(summed, columns []string) Template {
	selected := []string{"count(*)"}
	for _, name := range summed {
		column := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		if s.NeedsColumns() {
			// An unknown name gets the number 0, which the database refuses.
			column = numbered(slices.Index(columns, name))
		}
		// Qualified, since SQLite reads an unknown name in quotes as a string.
		selected = append(selected, "sum(postern_rows."+column+")")
	}
	return s.over("SELECT "+strings.Join(selected, ", ")+" FROM", "", columns)
}

// over puts the statement's rows, as the table postern_rows, between two texts.
func (s *Statement) over(before, after string, columns []string) Template {
	if !s.NeedsColumns() {
		return s.unordered.between(before+" (", ") AS postern_rows"+after)
	}
	numbers := make([]string, len(columns))
	for i := range columns {
		numbers[i] = numbered(i)
	}
	return s.unordered.between("WITH postern_rows ("+strings.Join(numbers, ", ")+") AS (", ") "+before+" postern_rows"+after)
}

func numbered(index int) string { return "column_" + strconv.Itoa(index+1) }
