package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend/files"
	"github.com/postern-mcp/postern/internal/backend/segments"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// folder holds nothing open between steps, so it is its own session.
type folder struct {
	files  files.Folder
	limits value.Limits
}

func newFiles(c *catalog.Credential, o Options) (client, error) {
	if _, err := c.Root.ResolvePath(); err != nil {
		return nil, err
	}
	return folder{files.Folder{Path: c.Root.ResolvePath, MaxBytes: o.Limits.ReplyBytes}, o.Limits}, nil
}

func (f folder) open(context.Context) (Session, error) { return f, nil }
func (f folder) check(context.Context) error           { return f.files.Check() }
func (folder) close()                                  {}

// Close implements Session.
func (folder) Close() {}

// Do implements Session.
func (f folder) Do(ctx context.Context, request Request) (*Reply, error) {
	name, err := segments.Build(ctx, request.Step.File, request.Vars, nil)
	if err != nil {
		return nil, err
	}
	text, err := f.files.Read(ctx, name)
	if errors.Is(err, files.ErrNotFound) {
		missing := tool.Errorf(tool.NotFound, "There is no such file. Check the arguments, or look its name up with another tool.")
		return &Reply{None: true, Refusal: &Refusal{Err: missing.Because(err)}}, nil
	}
	if err != nil {
		return nil, err
	}
	content := []byte(text)
	if err := admission.Hold(ctx, admission.Parsed(content)); err != nil {
		return nil, err
	}
	reply := &Reply{Text: text, Fields: value.Object{{Name: "text", Value: value.String(text)}}}
	if body, err := value.Parse(content, f.limits); err != nil {
		reply.NotJSON = tool.Errorf(tool.Rejected, "This tool reads JSON, and that file is not valid JSON. Choose another, or tell the user.").
			Because(fmt.Errorf("%w; for other files, set `returns.kind` to text or document", err))
	} else {
		reply.Value, reply.Fields = body, reply.Fields.With("body", body)
	}
	return reply, nil
}
