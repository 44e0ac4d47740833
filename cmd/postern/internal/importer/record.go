package importer

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// A draft's `imported` keys record what the source offered, as digests. The author edits all
// else, so only these tell a change of the source's from one of the author's.
const (
	// partDigits is enough that a server cannot make two descriptions with one digest.
	partDigits = 20
	// nameDigits may be few: a new name that is missed is only a tool that nobody picks.
	nameDigits = 4
	mostSeen   = 2000
	seenPrefix = "seen."
)

func digest(v value.Value, digits int) string {
	sum := sha256.Sum256(value.Canonical(v))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:digits]
}

// Record is a tool's `imported`, as NAME/PART.DIGEST/PART.DIGEST…
type Record string

// Key is the name of the entry that the tool was drafted from.
func (r Record) Key() string {
	key, _, _ := strings.Cut(string(r), "/")
	return key
}

// Changed returns the parts of t that are not as recorded. One that t has lost has no value.
func (r Record) Changed(t Tool) (changed []Part) {
	recorded := strings.Split(string(r), "/")[1:]
	for _, part := range t.Parts() {
		if !slices.Contains(recorded, part.mark()) {
			changed = append(changed, part)
		}
		recorded = slices.DeleteFunc(recorded, func(mark string) bool { return strings.HasPrefix(mark, part.Name+".") })
	}
	for _, mark := range recorded {
		name, _, _ := strings.Cut(mark, ".")
		changed = append(changed, Part{Name: name, Shapes: name})
	}
	return changed
}

func (p Part) mark() string { return p.Name + "." + digest(p.Value, partDigits) }

// Record returns what the tool's `imported` is now.
func (t Tool) Record() Record {
	marks := []string{t.Key}
	for _, part := range t.Parts() {
		marks = append(marks, part.mark())
	}
	return Record(strings.Join(marks, "/"))
}

// Parts returns those of the source's own definition, or else the draft's keys.
func (t Tool) Parts() []Part {
	parts := slices.Clone(t.candidate.Parts)
	if parts == nil {
		for _, key := range t.Drafted() {
			parts = append(parts, Part{Name: key.Name, Value: key.Value, Shapes: key.Name})
		}
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Value == nil })
}

// Drafted returns the tool's keys.
func (t Tool) Drafted() value.Object {
	keys := value.Object{{Name: "does", Value: value.String(t.draft.Does)}}
	if len(t.draft.arguments) > 0 {
		keys = keys.With("args", t.draft.arguments)
	}
	return append(keys, t.draft.Keys...)
}

// Seen is a service's `imported`: the names that its source had, picked or not.
type Seen string

// Seen is empty for a source that has too many names for a line.
func (o *Offer) Seen() Seen {
	if len(o.Entries) > mostSeen {
		return ""
	}
	var digests []string
	for _, e := range o.Entries {
		digests = append(digests, digest(value.String(e.Key), nameDigits))
	}
	slices.Sort(digests)
	return Seen(seenPrefix + strings.Join(digests, ""))
}

// Unseen returns the entries that the source did not have.
func (s Seen) Unseen(entries []Entry) []Entry {
	seen := map[string]bool{}
	for name := range slices.Chunk([]byte(strings.TrimPrefix(string(s), seenPrefix)), nameDigits) {
		seen[string(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return seen[digest(value.String(e.Key), nameDigits)] })
}
