// Package files reads the text files under one folder, and nothing outside it.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/tool"
)

// ErrNotFound marks a name that leads to no regular file inside the folder. A
// link that leads out is one, so that nobody learns what lies there.
var ErrNotFound = errors.New("no such file inside the root")

// Folder is the root of one credential.
type Folder struct {
	// Path is asked on each read, and the folder opened anew, so that a
	// deployment can swap it whole.
	Path func() (string, error)
	// MaxBytes bounds a file.
	MaxBytes int
}

// Check reports whether the folder can be opened.
func (f Folder) Check() error {
	root, err := f.open()
	if err != nil {
		return err
	}
	return root.Close()
}

// Read returns a file's text as UTF-8, with \n at the end of each line. Its
// error is ErrNotFound or a *tool.Error.
func (f Folder) Read(ctx context.Context, name string) (string, error) {
	root, err := f.open()
	if err != nil {
		return "", unavailable(err)
	}
	defer root.Close()
	file, err := f.openRegular(root, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(admission.Reader(ctx, io.LimitReader(file, int64(f.MaxBytes)+1)))
	if refusal, ok := errors.AsType[*tool.Error](err); ok {
		return "", refusal
	}
	if err != nil {
		return "", unavailable(err)
	}
	if len(content) > f.MaxBytes {
		return "", f.tooLarge()
	}
	text := textfile.Decode(content)
	if strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
		return "", tool.Errorf(tool.Rejected, "That file is binary, or text in another encoding than UTF-8 or UTF-16, so it cannot be shown. Choose a text file, or tell the user.")
	}
	return text, nil
}

func (f Folder) open() (*os.Root, error) {
	path, err := f.Path()
	if err != nil {
		return nil, err
	}
	// With the dot, a path that is a pipe fails and does not block.
	return os.OpenRoot(path + string(os.PathSeparator) + ".")
}

// openRegular looks before it opens, since opening a device can act on it, and
// again after, since the name may have changed hands. O_NONBLOCK keeps a pipe
// that slipped in between from holding the call.
func (f Folder) openRegular(root *os.Root, name string) (*os.File, error) {
	if err := f.admit(root.Stat(name)); err != nil {
		return nil, err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, classify(err)
	}
	if err := f.admit(file.Stat()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (f Folder) admit(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return classify(err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: %s is a folder, a pipe, a socket or a device", ErrNotFound, info.Name())
	case info.Size() > int64(f.MaxBytes):
		return f.tooLarge()
	default:
		return nil
	}
}

// classify tells a bad name from a fault of the server's. The error of a name
// that leaves the root is os.Root's own, and has no number.
func classify(err error) error {
	badName := []syscall.Errno{syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.EINVAL}
	switch number, numbered := errors.AsType[syscall.Errno](err); {
	case !numbered || errors.Is(err, fs.ErrNotExist) || slices.Contains(badName, number):
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	case errors.Is(err, fs.ErrPermission):
		return tool.Errorf(tool.Forbidden, "The server may not read that file. Tell the user.").Because(err)
	default:
		return unavailable(err)
	}
}

func (f Folder) tooLarge() error {
	return tool.Errorf(tool.TooLarge, "That file is over the limit of %d bytes. Choose a smaller one, or tell the user.", f.MaxBytes)
}

func unavailable(cause error) error {
	return tool.Errorf(tool.Unavailable, "The files cannot be read at the moment. Try again shortly.").Because(cause)
}
