package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
)

// Request is ready to send, with its credential.
type Request struct {
	*http.Request
	presented credential.Presented
	limits    value.Limits
	// shown is set if the whole reply is the tool's result.
	shown bool
	// raw is set if it is passed on as content, and so may be binary.
	raw bool
}

// Prepare builds a step's request. The catalog and vars alone decide its
// bytes, the credential and the trace aside, so a resend can be the same request.
func (c *Client) Prepare(ctx context.Context, asked backend.Request) (*Request, error) {
	request, secrets, err := c.build(ctx, asked)
	if err != nil {
		return nil, err
	}
	telemetry.Inject(ctx, request.Header)
	// Last, so that no other header can take its place.
	presented, err := c.credential.PresentBeside(ctx, asked.Caller, request.Header, secrets)
	if err != nil {
		return nil, err
	}
	presented.AddTo(request.URL)
	return &Request{Request: request, presented: presented, limits: c.limits, shown: asked.Step.Shown, raw: asked.Step.Raw}, nil
}

// build returns the request without its credential, and those of its headers that are secrets.
func (c *Client) build(ctx context.Context, asked backend.Request) (_ *http.Request, secrets http.Header, _ error) {
	step, vars := asked.Step.Request.(*httpspec.Request), asked.Vars
	target, err := c.target(ctx, step, vars)
	if err != nil {
		return nil, nil, err
	}
	body, contentType, err := c.content(ctx, step, vars)
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, step.Method, c.base.String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.URL = target
	header, secrets, err := c.serviceHeader()
	if err == nil {
		if step.Multipart != nil || step.Body != nil {
			header.Del("Content-Type") // The service's is for its JSON.
		}
		request.Header, err = c.header(ctx, step, vars, contentType, header)
	}
	return request, secrets, err
}

func (c *Client) content(ctx context.Context, step *httpspec.Request, vars value.Object) (body []byte, contentType string, err error) {
	switch {
	case step.JSON != nil:
		v, err := step.JSON.Optional(ctx, vars)
		if v == nil || err != nil {
			return nil, "", err
		}
		return value.JSON(v), "application/json", nil
	case step.Form != nil:
		form, err := fieldsOf(ctx, "form", step.Form, vars)
		return []byte(encodeForm(form)), "application/x-www-form-urlencoded", err
	case step.Multipart != nil:
		fields, err := fieldsOf(ctx, "multipart", step.Multipart, vars)
		if err != nil {
			return nil, "", err
		}
		return encodeMultipart(fields, c.limits.ReplyBytes)
	case step.Body != nil:
		v, err := step.Body.Optional(ctx, vars)
		if err != nil {
			return nil, "", err
		}
		f, err := fileOf(v, c.limits.ReplyBytes)
		return f.content, f.mediaType, err
	default:
		return nil, "", nil
	}
}

// fieldsOf builds the part of a request under key, which must be a map if it is there.
func fieldsOf(ctx context.Context, key string, tree expr.Tree, vars value.Object) (value.Object, error) {
	if tree == nil {
		return nil, nil
	}
	v, err := tree.Optional(ctx, vars)
	fields, isMap := v.(value.Object)
	if v != nil && !isMap {
		err = errors.New("it is not a map")
	}
	if err != nil {
		return nil, fmt.Errorf("building `%s`: %w", key, err)
	}
	return fields, nil
}
