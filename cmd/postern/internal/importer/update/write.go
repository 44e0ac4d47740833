package update

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/postern-mcp/postern/cmd/postern/internal/newfiles"
)

// Files names those that Write would change.
func (p *Plan) Files() (names []string) {
	for _, f := range p.files {
		names = append(names, f.name)
	}
	return names
}

// Write makes a whole copy of each file before it puts any in its place.
func (p *Plan) Write() error {
	var copies, targets []string
	defer func() {
		for _, left := range copies {
			_ = os.Remove(left) // One that took its place is gone.
		}
	}()
	for _, f := range p.files {
		staged, target, err := f.stage()
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		copies, targets = append(copies, staged), append(targets, target)
	}
	if p.inputs.Changed() {
		return errors.New("the catalog was edited meanwhile, so nothing was changed; run this again")
	}
	for i, staged := range copies {
		if err := os.Rename(staged, targets[i]); err != nil {
			return fmt.Errorf("%w; that file is as it was, so run this again", err)
		}
	}
	return nil
}

// stage writes the content beside the file, or beside what it links to.
func (f *file) stage() (staged, target string, err error) {
	if target, err = filepath.EvalSymlinks(f.name); err != nil {
		return "", "", err
	}
	// A rename would replace even a file that may not be written.
	original, err := os.OpenFile(target, os.O_WRONLY, 0)
	if err != nil {
		return "", "", err
	}
	info, err := original.Stat()
	if err := errors.Join(err, original.Close()); err != nil {
		return "", "", err
	}
	staged, err = newfiles.Stage(target, string(f.content), info.Mode().Perm())
	return staged, target, err
}
