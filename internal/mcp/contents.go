package mcp

import (
	"cmp"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// contents is a tool's result as a resource: one entry, or one for each of an upstream's blocks.
func (x *exchange) contents(returned tool.Result) ([]mcp.ResourceContents, error) {
	uri := x.message.name
	if returned.Content == nil {
		// A result has just one of Text and JSON.
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: x.view.MediaType, Text: returned.Text + string(returned.JSON)}}, nil
	}
	parsed, err := value.ParseReply(returned.Content, value.DefaultLimits())
	blocks, _ := parsed.(value.List)
	entries := make([]mcp.ResourceContents, len(blocks))
	for i, block := range blocks {
		fields, _ := block.(value.Object)
		entries[i] = blockAsContents(uri, fields)
	}
	return entries, err
}

func blockAsContents(uri string, block value.Object) mcp.ResourceContents {
	if embedded, ok := block.Get("resource").(value.Object); ok {
		block = embedded
	}
	mediaType := textOf(block, "mimeType")
	if blob := cmp.Or(textOf(block, "blob"), textOf(block, "data")); blob != "" {
		return mcp.BlobResourceContents{URI: uri, MIMEType: cmp.Or(mediaType, "application/octet-stream"), Blob: blob}
	}
	if text, ok := block.Get("text").(value.String); ok {
		return mcp.TextResourceContents{URI: uri, MIMEType: cmp.Or(mediaType, "text/plain"), Text: string(text)}
	}
	return mcp.TextResourceContents{URI: uri, MIMEType: "application/json", Text: string(value.JSON(block))}
}

// contentsAsBlock is an entry of a resource as part of a message. Clients show
// a model a picture or a sound only in a block of that type.
func contentsAsBlock(entry mcp.ResourceContents) mcp.Content {
	switch binary, _ := entry.(mcp.BlobResourceContents); {
	case strings.HasPrefix(binary.MIMEType, "image/"):
		return mcp.NewImageContent(binary.Blob, binary.MIMEType)
	case strings.HasPrefix(binary.MIMEType, "audio/"):
		return mcp.NewAudioContent(binary.Blob, binary.MIMEType)
	default:
		return mcp.NewEmbeddedResource(entry)
	}
}
