package keyring

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

// compressors are reused, since each takes about a megabyte.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // It fails only for an unknown level.
	return w
}}

// SealJSON is SealText for a value that encodes as JSON. It compresses, so that a long list fits in a cookie.
func (r Ring) SealJSON(label string, content any) (string, error) {
	var packed bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	err := errors.Join(json.MarshalWrite(w, content, value.Lenient), w.Close())
	return r.SealText(label, packed.Bytes()), err
}

// OpenJSON undoes SealJSON, and reports whether it could.
func (r Ring) OpenJSON(label, text string, content any) bool {
	packed, err := r.OpenText(label, text)
	if err != nil {
		return false
	}
	plain, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	return err == nil && json.Unmarshal(plain, content, value.Lenient) == nil
}
