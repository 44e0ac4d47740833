package mcp

import (
	"cmp"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// contents is a tool's result as a resource: one entry, or one for each of an upstream's blocks.
func (v view) contents(uri string, result tool.Result) ([]value.Object, error) {
	if result.Content == nil {
		// A result has just one of the two.
		return []value.Object{texts("uri", uri, "mimeType", v.MediaType, "text", result.Text+string(result.JSON))}, nil
	}
	parsed, err := value.Parse(result.Content, value.DefaultLimits())
	blocks, _ := parsed.(value.List)
	entries := make([]value.Object, len(blocks))
	for i, block := range blocks {
		fields, _ := block.(value.Object)
		entries[i] = blockAsContents(uri, fields)
	}
	return entries, err
}

func blockAsContents(uri string, block value.Object) value.Object {
	if embedded, ok := block.Get("resource").(value.Object); ok {
		block = embedded
	}
	mediaType := textOf(block, "mimeType")
	if blob := cmp.Or(textOf(block, "blob"), textOf(block, "data")); blob != "" {
		return texts("uri", uri, "mimeType", cmp.Or(mediaType, "application/octet-stream"), "blob", blob)
	}
	if text, ok := block.Get("text").(value.String); ok {
		return texts("uri", uri, "mimeType", cmp.Or(mediaType, "text/plain"), "text", string(text))
	}
	return texts("uri", uri, "mimeType", "application/json", "text", string(value.JSON(block)))
}

// contentsAsBlock is an entry of a resource as part of a message. Clients show
// a model a picture or a sound only in a block of that type.
func contentsAsBlock(entry value.Object) value.Object {
	mediaType, blob := textOf(entry, "mimeType"), textOf(entry, "blob")
	if kind, _, _ := strings.Cut(mediaType, "/"); blob != "" && (kind == "image" || kind == "audio") {
		return texts("type", kind, "mimeType", mediaType, "data", blob)
	}
	return texts("type", "resource").With("resource", entry)
}
