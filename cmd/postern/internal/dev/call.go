package dev

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Answer is what a tool gave.
type Answer struct {
	// Seen is the object that a model sees: the result, or {"error":…}. A raw tool's blocks are its "content".
	Seen jsontext.Value
	// Error is nil for a result.
	Error *tool.Error
	// Cause is what the server's log adds to the error.
	Cause string
}

// SideOf returns the server that has a tool.
func SideOf(c *catalog.Catalog, name string) config.Side {
	if t := c.Tool(name); t != nil && t.ReadOnly {
		return config.ReadSide
	}
	return config.WriteSide
}

// Ask sends a request to a server that runs, and decodes its result.
func (s *Session) Ask(ctx context.Context, side config.Side, method string, params value.Object, result any) error {
	return s.send(ctx, side, nil, method, params, result)
}

func (s *Session) send(ctx context.Context, side config.Side, header http.Header, method string, params value.Object, result any) error {
	body := s.Post(ctx, side, header, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, value.JSON(params)))
	var response struct {
		Result jsontext.Value `json:"result"`
		Error  *struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if err := json.Unmarshal(body, &response, value.Lenient); err != nil {
		return fmt.Errorf("the %s server answered %s with %q", side, method, value.Shorten(string(body), 200))
	}
	if response.Error != nil {
		return fmt.Errorf("the %s server refused %s: %s", side, method, response.Error.Message)
	}
	return json.Unmarshal(response.Result, result, value.Lenient)
}

// User answers the question of a tool with `confirm: user`.
type User func(question string) tool.Answer

// Call calls one of the session's Tools. It returns an error only where the
// protocol does: a tool's is in the answer.
func (s *Session) Call(ctx context.Context, name string, arguments value.Object, user User) (Answer, error) {
	side := SideOf(s.catalog, name)
	if !slices.Contains(s.tools, name) || !s.Serves(side) {
		return Answer{}, fmt.Errorf("%s does not run in this session", name)
	}
	params := value.Object{{Name: "name", Value: value.String(name)}, {Name: "arguments", Value: arguments}, {Name: "_meta", Value: hostMeta}}
	header := http.Header{}
	for name, text := range mcp.StandardHeaders(revision, mcp.MethodToolsCall, value.JSON(params[:1])) {
		header.Set(name, text)
	}
	header.Set(mcp.HeaderProtocolVersion, revision)
	for {
		var result callResult
		switch err := s.send(ctx, side, header, "tools/call", params, &result); {
		case err != nil:
			return Answer{}, err
		case result.RequestState != "":
			params = params.With("requestState", value.String(result.RequestState)).With("inputResponses", result.answeredBy(user))
		case result.IsError:
			return s.failed(name, result.Content)
		case result.StructuredContent == nil:
			return Answer{Seen: fmt.Appendf(nil, `{"content":%s}`, result.Content)}, nil
		default:
			return Answer{Seen: result.StructuredContent}, nil
		}
	}
}

// revision is the first under which a server without sessions can ask the user.
const revision = "2026-07-28"

var hostMeta = value.Object{
	{Name: mcp.MetaKeyProtocolVersion, Value: value.String(revision)},
	{Name: mcp.MetaKeyClientCapabilities, Value: value.Object{{Name: "elicitation", Value: value.Object{}}}},
}

type callResult struct {
	Content           jsontext.Value `json:"content"`
	StructuredContent jsontext.Value `json:"structuredContent"`
	IsError           bool           `json:"isError"`
	RequestState      string         `json:"requestState"`
	InputRequests     struct {
		Confirm struct {
			Params struct {
				Message string `json:"message"`
			} `json:"params"`
		} `json:"confirm"`
	} `json:"inputRequests"`
}

func (r callResult) answeredBy(user User) value.Object {
	answer := user(r.InputRequests.Confirm.Params.Message)
	response := value.Object{{Name: "action", Value: value.String(answer)}}
	if answer == tool.Accept {
		response = response.With("content", value.Object{{Name: "ok", Value: value.Bool(true)}})
	}
	return value.Object{{Name: "confirm", Value: response}}
}

func (s *Session) failed(name string, content jsontext.Value) (Answer, error) {
	var blocks []struct {
		Text string `json:"text"`
	}
	var seen struct {
		Error *tool.Error `json:"error"`
	}
	if json.Unmarshal(content, &blocks, value.Lenient) != nil || len(blocks) != 1 || json.Unmarshal([]byte(blocks[0].Text), &seen, value.Lenient) != nil || seen.Error == nil {
		return Answer{}, fmt.Errorf("%s failed with %s", name, content)
	}
	return Answer{Seen: jsontext.Value(blocks[0].Text), Error: seen.Error, Cause: s.causes.of(seen.Error)}, nil
}

// causes keeps the log's account of the last call. It passes that line on only
// to a log that takes every call, since the commands print the cause themselves.
type causes struct {
	slog.Handler

	mu               sync.Mutex
	reference, cause string
}

func (*causes) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (c *causes) Handle(ctx context.Context, record slog.Record) error {
	level := record.Level
	if record.Message == "call" {
		c.keep(record)
		level = slog.LevelInfo
	}
	if !c.Handler.Enabled(ctx, level) {
		return nil
	}
	return c.Handler.Handle(ctx, record)
}

func (c *causes) keep(record slog.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cause = ""
	for attr := range record.Attrs {
		switch attr.Key {
		case "reference":
			c.reference = attr.Value.String()
		case "cause":
			c.cause = attr.Value.String()
		}
	}
}

// of leaves out what the error says itself.
func (c *causes) of(e *tool.Error) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reference != e.Reference {
		return ""
	}
	where, why, found := strings.Cut(c.cause, e.Error())
	if found && why == "" {
		return ""
	}
	return where + strings.TrimPrefix(why, ": ")
}
