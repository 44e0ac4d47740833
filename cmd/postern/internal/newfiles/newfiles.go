// Package newfiles writes files so that a failure never leaves half of one.
package newfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// File is one of a set.
type File struct {
	Name    string
	Mode    fs.FileMode
	Content []byte
}

// Write makes all of the files in dir or none, and replaces no file. It makes dir, with its mode, if that is missing.
func Write(dir string, mode fs.FileMode, files ...File) error {
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	for i, f := range files {
		if err := f.create(dir); err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(filepath.Join(dir, written.Name)))
			}
			return err
		}
	}
	return nil
}

func (f File) create(dir string) error {
	path := filepath.Join(dir, f.Name)
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and is never overwritten, so nothing was written; name another folder", path)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(f.Content)
	if err := errors.Join(err, out.Sync(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Replace writes by a rename, so a crash leaves the old file or the new one.
func Replace(path, text string, mode fs.FileMode) error {
	staged, err := Stage(path, text, mode)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	return os.Rename(staged, path)
}

// Stage writes the text beside path, under a hidden name that no `include` matches, and returns that name.
func Stage(path, text string, mode fs.FileMode) (string, error) {
	out, err := os.CreateTemp(filepath.Dir(path), ".postern-*")
	if err != nil {
		return "", err
	}
	_, err = out.WriteString(text)
	if err := errors.Join(err, out.Chmod(mode), out.Sync(), out.Close()); err != nil {
		return "", errors.Join(err, os.Remove(out.Name()))
	}
	return out.Name(), nil
}
