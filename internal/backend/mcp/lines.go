package mcp

import "bytes"

// lineWriter splits what a child prints into lines, and holds at most limit bytes of one.
type lineWriter struct {
	limit int
	// onLine gets each line within the limit, without its newline.
	onLine func(line []byte)
	// onLong is called as soon as a line passes the limit. The rest of it is dropped.
	onLong func()

	line     []byte
	dropping bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		part, ends := bytes.CutSuffix(part, []byte("\n"))
		switch {
		case w.dropping:
		case len(w.line)+len(part) > w.limit:
			w.line, w.dropping = nil, true
			w.onLong()
		default:
			w.line = append(w.line, part...)
		}
		if ends {
			w.flush()
		}
	}
	return len(p), nil
}

// flush ends the line, which at the end of the output may lack its newline.
func (w *lineWriter) flush() {
	if len(w.line) > 0 {
		w.onLine(w.line)
	}
	w.line, w.dropping = nil, false
}
