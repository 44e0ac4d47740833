// Package terminal writes for a person: with colour and progress on a
// terminal, and as plain text anywhere else.
package terminal

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/mattn/go-isatty"
)

// Printer writes lines of text.
type Printer struct {
	w       io.Writer
	colour  bool
	failure *error
}

// NewPrinter returns a Printer that honours NO_COLOR.
func NewPrinter(w io.Writer) Printer {
	return Printer{w: w, colour: Is(w) && os.Getenv("NO_COLOR") == "", failure: new(error)}
}

// Line writes one formatted line.
func (p Printer) Line(format string, a ...any) {
	if _, err := fmt.Fprintf(p.w, format+"\n", a...); err != nil {
		*p.failure = err
	}
}

// Err returns why a line was lost, if one was.
func (p Printer) Err() error { return *p.failure }

// Heading starts a section.
func (p Printer) Heading(text string) { p.Line("\n%s", p.Bold(text)) }

// Bold marks text that leads.
func (p Printer) Bold(text string) string { return p.paint("1", text) }

// Dim marks text that supports.
func (p Printer) Dim(text string) string { return p.paint("2", text) }

// Green marks what went well.
func (p Printer) Green(text string) string { return p.paint("32", text) }

// Yellow marks a refusal or a warning.
func (p Printer) Yellow(text string) string { return p.paint("33", text) }

// Red marks an error.
func (p Printer) Red(text string) string { return p.paint("31", text) }

func (p Printer) paint(code, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Is reports whether w is a terminal that understands escape codes.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && isatty.IsTerminal(file.Fd()) && os.Getenv("TERM") != "dumb"
}

// Count words a number of things, such as "1 tool" or "2 tools".
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Logger writes one short line of text for each record.
func Logger(w io.Writer, level slog.Leveler) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(groups []string, attr slog.Attr) slog.Attr {
			if len(groups) == 0 && attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime {
				return slog.String(attr.Key, attr.Value.Time().Format(time.TimeOnly))
			}
			return attr
		},
	}))
}
