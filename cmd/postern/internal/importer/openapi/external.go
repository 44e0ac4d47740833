package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"

	"github.com/postern-mcp/postern/internal/value"
)

// maxFiles bounds the documents that one import reads.
const maxFiles = 5000

// file is one document of an import.
type file struct {
	root    value.Value
	anchors map[string]value.Value
	within  importer.Resolver
	// err completes "the $ref …".
	err error
}

func (d *document) file(address *url.URL) *file {
	f := d.files[address.String()]
	if f == nil {
		f = &file{}
		f.root, f.err = d.load(address)
		d.files[address.String()] = f
	}
	return f
}

func (d *document) load(address *url.URL) (value.Value, error) {
	switch {
	case !d.externalRefs:
		return nil, errors.New("is outside the document, and needs --external-refs")
	case isRemote(d.address) && !isRemote(address):
		return nil, errors.New("leads from a URL to a local file, which is never read")
	case len(d.files) >= maxFiles || d.inTime() != nil:
		return nil, errors.New("is one of too many files")
	case !isRemote(address) && !isPlainFile(address):
		return nil, errors.New("names no file or http URL")
	}
	content, final, err := read(d.ctx, address, d.room)
	d.room -= int64(len(content))
	var root value.Value
	if err == nil {
		root, err = d.parse(shown(address), content)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read (%w)", err)
	}
	return root, rebase(root, final)
}

// isPlainFile keeps out a pipe or a device, which may never end.
func isPlainFile(address *url.URL) bool {
	info, err := os.Stat(filepath.FromSlash(address.Path))
	return address.Scheme == "file" && err == nil && info.Mode().IsRegular()
}
