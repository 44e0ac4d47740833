package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"slices"
)

// Inputs is the files that one load read, or tried to, as they were then.
type Inputs struct {
	main     string
	patterns []string
	files    []string
	// digests has the zero digest for a file that could not be read.
	digests map[string][sha256.Size]byte
}

func newInputs(main string) *Inputs {
	return &Inputs{main: main, digests: map[string][sha256.Size]byte{}}
}

func (in *Inputs) has(file string) bool {
	_, found := in.digests[identity(file)]
	return found
}

func (in *Inputs) read(file string) ([]byte, error) {
	content, err := readFile(file)
	var digest [sha256.Size]byte
	if err == nil {
		digest = sha256.Sum256(content)
	}
	in.digests[identity(file)], in.files = digest, append(in.files, file)
	return content, err
}

// Files names them in the order read, so the main one first.
func (in *Inputs) Files() []string { return slices.Clone(in.files) }

func (in *Inputs) digest(overrides []byte) string {
	all := sha256.New()
	for _, digest := range slices.SortedFunc(maps.Values(in.digests), func(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) }) {
		all.Write(digest[:])
	}
	all.Write(overrides)
	return hex.EncodeToString(all.Sum(nil)[:16])
}

// Changed reports whether a load would now read anything else: whether a file
// has other content, has appeared or has gone.
func (in *Inputs) Changed() bool {
	files := []string{in.main}
	for _, pattern := range in.patterns {
		matches, _ := glob(pattern)
		files = append(files, matches...)
	}
	now := newInputs(in.main)
	for _, file := range files {
		if IsStream(file) {
			return false
		}
		_, _ = now.read(file) // The digest tells of a failure.
	}
	return !maps.Equal(now.digests, in.digests)
}

// IsStream reports whether the file is a pipe or a device, which cannot be read twice.
func IsStream(file string) bool {
	info, err := os.Stat(file)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
