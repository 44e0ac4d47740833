package files

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/files/filespec"
	"github.com/postern-mcp/postern/internal/backend/segments"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// driver holds nothing open between steps, so it is its own session.
type driver struct {
	files  Folder
	limits value.Limits
}

// NewDriver implements backend.NewDriver.
func NewDriver(c *catalog.Credential, o backend.Options) (backend.Driver, error) {
	root := c.Login.(*filespec.Login).Root
	if _, err := root.ResolvePath(); err != nil {
		return nil, err
	}
	return driver{Folder{Path: root.ResolvePath, MaxBytes: o.Limits.ReplyBytes}, o.Limits}, nil
}

func (f driver) Open(context.Context) (backend.Session, error) { return f, nil }
func (f driver) Check(context.Context) error                   { return f.files.Check() }
func (driver) Close()                                          {}

func (f driver) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	name, err := segments.Build(ctx, request.Step.Request.(*filespec.Request).Name, request.Vars, nil)
	if err != nil {
		return nil, err
	}
	text, err := f.files.Read(ctx, name)
	if errors.Is(err, ErrNotFound) {
		missing := tool.Errorf(tool.NotFound, "There is no such file. Check the arguments, or look its name up with another tool.")
		return &backend.Reply{None: true, Refusal: &backend.Refusal{Err: missing.Because(err)}}, nil
	}
	if err != nil {
		return nil, err
	}
	content := []byte(text)
	if err := admission.Hold(ctx, admission.Parsed(content)); err != nil {
		return nil, err
	}
	reply := &backend.Reply{Text: text, Fields: value.Object{{Name: "text", Value: value.String(text)}}}
	if body, err := value.ParseReply(content, f.limits); err != nil {
		reply.NotJSON = tool.Errorf(tool.Rejected, "This tool reads JSON, and that file is not valid JSON. Choose another, or tell the user.").
			Because(fmt.Errorf("%w; for other files, set `returns.kind` to text or document", err))
	} else {
		reply.Value, reply.Fields = body, reply.Fields.With("body", body)
	}
	return reply, nil
}

// Describe is drivers.Describe for a folder.
func Describe(ctx context.Context, request backend.Request) (value.Object, error) {
	name, err := segments.Build(ctx, request.Step.Request.(*filespec.Request).Name, request.Vars, nil)
	return value.Object{{Name: "file", Value: value.String(name)}}, err
}
