// Package legible prepares a stranger's text for a page, so that none of it hides.
package legible

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
)

// Run is a stretch of a text that is shown in one way.
type Run struct {
	Kind Kind
	Text string
}

// Kind is how a Run is shown. Templates compare it by its text.
type Kind string

const (
	plain Kind = "plain"
	// hidden has the code points of characters that would not show, or would change how others do.
	hidden Kind = "hidden"
	// lineBreak is marked, so that it cannot pass for a new field.
	lineBreak Kind = "break"
	// rightToLeft is isolated, so that it cannot reorder the numbers beside it.
	rightToLeft Kind = "rtl"
)

// mostMarks is how many combining marks a letter may carry before they could cover another line.
const mostMarks = 4

// Runs splits a text so that a person sees every character of it.
func Runs(text string) []Run {
	var runs []Run
	start, kind, marks := 0, plain, 0
	for i, r := range text {
		if marks++; !unicode.IsMark(r) {
			marks = 0
		}
		if next := kindAt(text, i, kind, marks); next != kind || next == lineBreak {
			runs = appendRun(runs, kind, text[start:i])
			start, kind = i, next
		}
	}
	return appendRun(runs, kind, text[start:])
}

func kindAt(text string, i int, before Kind, marks int) Kind {
	r, size := utf8.DecodeRuneInString(text[i:])
	after := text[i+size:]
	switch {
	case r == '\n':
		return lineBreak
	case isInvisible(r), marks > mostMarks, r == ' ' && (i == 0 || after == ""):
		return hidden
	case startsRightToLeft(text[i:]), before == rightToLeft && (marks > 0 || r == ' ' && startsRightToLeft(after)):
		return rightToLeft
	default:
		return plain
	}
}

func isInvisible(r rune) bool {
	const brailleBlank, nullNotehead, objectReplacement = 0x2800, 0x1D159, 0xFFFC
	switch r {
	case brailleBlank, nullNotehead, objectReplacement, utf8.RuneError:
		return true
	default:
		return !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	}
}

func startsRightToLeft(text string) bool {
	if text == "" {
		return false
	}
	properties, _ := bidi.LookupString(text)
	return slices.Contains([]bidi.Class{bidi.R, bidi.AL, bidi.AN}, properties.Class())
}

func appendRun(runs []Run, kind Kind, text string) []Run {
	if text == "" {
		return runs
	}
	if kind == hidden {
		var points []string
		for _, r := range text {
			points = append(points, fmt.Sprintf("%U", r))
		}
		text = strings.Join(points, " ")
	}
	return append(runs, Run{kind, text})
}

// Hides reports whether the text has characters that would not show.
func Hides(text string) bool {
	return slices.ContainsFunc(Runs(text), func(r Run) bool { return r.Kind == hidden })
}
