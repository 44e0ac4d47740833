package chain

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// maxLineBytes has room for a record that shares each part with another, and for its salts and signature.
const maxLineBytes = (1+len(allParts))*maxRecordBytes + 1024

// Export writes the chain as JSON Lines, as far as its present head. It does
// not verify, so a damaged chain can be exported as evidence. It fails if a
// prune removes records that it has yet to write.
func (c *Chain) Export(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	err := c.store.readAll(ctx, func(after int64, e extent) error {
		for r, err := range c.store.wholeRows(ctx, after, e) {
			if err != nil {
				return err
			}
			if _, err := out.Write(append(r.appendLine(out.AvailableBuffer()), '\n')); err != nil {
				return fmt.Errorf("write the export: %w", err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("write the export: %w", err)
	}
	return nil
}

// Verify checks an export, a line at a time. A bad record gives a
// [*VerifyError], and an export with no records [ErrEmpty].
func Verify(export io.Reader, options VerifyOptions) (Report, error) {
	v, err := newVerifier(options)
	if err != nil {
		return Report{}, err
	}
	text := bufio.NewReader(lineFeeds{textfile.NewReader(export)})
	var line []byte
	for {
		part, err := text.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case len(line) > maxLineBytes:
			return Report{}, v.damaged(line, "its line is longer than any record can be")
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return Report{}, fmt.Errorf("read the export: %w", err)
		}
		if err := v.checkLine(bytes.Trim(line, " \t\n")); err != nil {
			return Report{}, err
		}
		if errors.Is(err, io.EOF) {
			return v.finish()
		}
		line = line[:0]
	}
}

// lineFeeds makes a carriage return end a line too. No record holds a bare one.
type lineFeeds struct{ text io.Reader }

func (l lineFeeds) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

func (v *verifier) checkLine(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	l, err := parseLine(line)
	if err != nil {
		return v.damaged(line, err.Error())
	}
	_, err = v.check(l)
	return err
}
