package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Table writes rows in aligned columns. Cells may hold anyone's text, so each goes through Plain.
func (p Printer) Table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Plain(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder does not fail.
	var lines []string
	for line := range strings.Lines(aligned.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	if lines != nil {
		p.Line("%s", strings.Join(lines, "\n"))
	}
}

// Plain spells out each character that would move the cursor, or that cannot be seen.
func Plain(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			plain.WriteRune(r)
		} else {
			plain.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return plain.String()
}
