package stdio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// line is one message, or else the news of one that is too long.
type line struct {
	text    []byte
	tooLong bool
}

// readLines sends each line that is not blank, and holds little more than limit bytes of any.
func readLines(ctx context.Context, in io.Reader, limit int, lines chan<- line) error {
	reader := bufio.NewReader(in)
	for {
		l, err := readLine(reader, limit)
		if l.tooLong || len(l.text) > 0 {
			select {
			case lines <- l:
			case <-ctx.Done():
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func readLine(reader *bufio.Reader, limit int) (l line, err error) {
	for more := true; more && err == nil; {
		var part []byte
		part, more, err = reader.ReadLine()
		if l.tooLong = l.tooLong || len(l.text)+len(part) > limit; !l.tooLong {
			l.text = append(l.text, part...)
		}
	}
	l.text = bytes.TrimSpace(textfile.Bytes(l.text))
	return l, err
}
