package mcp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	methodDiscover    = string(mcp.MethodServerDiscover)
	methodInitialize  = string(mcp.MethodInitialize)
	methodInitialized = "notifications/initialized"
	methodCancelled   = string(mcp.MethodNotificationCancelled)
	methodList        = string(mcp.MethodToolsList)
	methodCall        = string(mcp.MethodToolsCall)

	// probeTimeout is for servers that ignore a method they do not know.
	probeTimeout = 3 * time.Second
	// mostFirstID leaves room for a billion requests in 32 bits.
	mostFirstID = 1 << 30
)

// lenient reads an upstream's lists, in which one faulty entry must not spoil the rest.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))

// dialer opens wires to one upstream.
type dialer interface {
	open(caller tool.Caller) (wire, error)
	perCaller() bool
	close()
}

// wire carries JSON-RPC messages. It never sends one twice.
type wire interface {
	// ask gives a *Refusal if the upstream answers with an error.
	ask(ctx context.Context, r request) (answer, error)
	notify(ctx context.Context, caller tool.Caller, n mcp.JSONRPCNotification) error
	// speak sets the revision of the messages that follow.
	speak(revision string)
	// usable is false once a new wire would be needed.
	usable() bool
	close()
}

type request struct {
	caller tool.Caller
	// id is the connection's next, unless it is set.
	id     int64
	method string
	params value.Object
	// definition and once go with a tools/call alone, and once only with a write.
	definition *definition
	once       *Once
}

// message carries the parameters as bytes, so that no number is rounded.
func (r request) message() transport.JSONRPCRequest {
	return transport.JSONRPCRequest{
		JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(r.id), Method: r.method, Params: jsontext.Value(value.JSON(r.params)),
	}
}

func notification(method string, params map[string]any) mcp.JSONRPCNotification {
	return mcp.JSONRPCNotification{
		JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{Method: method, Params: mcp.NotificationParams{AdditionalFields: params}},
	}
}

type answer struct {
	result jsontext.Value
	// hide removes the secrets that the upstream was given.
	hide redactor
}

func answerOf(response *transport.JSONRPCResponse, hide redactor) (answer, error) {
	if response.Error != nil {
		return answer{}, &Refusal{Code: response.Error.Code, Message: hide(response.Error.Message)}
	}
	return answer{result: []byte(response.Result), hide: hide}, nil
}

// respond answers an upstream's own request. A ping is all that it may ask.
func respond(r transport.JSONRPCRequest) *transport.JSONRPCResponse {
	if r.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(r.ID, []byte("{}"))
	}
	return transport.NewJSONRPCErrorResponse(r.ID, mcp.METHOD_NOT_FOUND, "this client takes no requests", nil)
}

// connection is a wire on which a revision has been agreed.
type connection struct {
	wire     wire
	revision string
	greeting greeting
	lastID   atomic.Int64

	listing atomic.Pointer[listing]
	lister  singleflight.Group
}

// connect tries the newest revision, and then the handshake of the older ones.
func connect(ctx context.Context, d dialer, caller tool.Caller) (_ *connection, err error) {
	c := &connection{}
	// A server without sessions may look for a cancelled id among all its clients' requests.
	c.lastID.Store(rand.Int64N(mostFirstID))
	if c.wire, err = d.open(caller); err != nil {
		return nil, err
	}
	probed := c.discover(ctx, caller)
	if probed == nil {
		return c, nil
	}
	if !c.wire.usable() {
		// Some older servers exit on a method that they do not know.
		c.wire.close()
		if c.wire, err = d.open(caller); err != nil {
			return nil, err
		}
	}
	err = c.initialize(ctx, caller)
	// A server without the handshake may only have been slow to start.
	if err == nil || (errors.Is(probed, context.DeadlineExceeded) && c.discover(ctx, caller) == nil) {
		return c, nil
	}
	c.wire.close()
	return nil, fmt.Errorf("connecting: %w", err)
}

func (c *connection) discover(ctx context.Context, caller tool.Caller) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c.speak(mcp.ProtocolVersion20260728)
	var result struct {
		SupportedVersions          []string
		Capabilities, Instructions jsontext.Value
	}
	if _, err := c.fetch(ctx, request{caller: caller, method: methodDiscover}, &result); err != nil {
		return err
	}
	if !slices.Contains(result.SupportedVersions, c.revision) {
		return errRevision
	}
	c.greeting = greeting{result.Capabilities, result.Instructions}
	return nil
}

func (c *connection) initialize(ctx context.Context, caller tool.Caller) error {
	c.speak("")
	params := value.Object{
		{Name: "protocolVersion", Value: value.String(mcp.LATEST_LEGACY_PROTOCOL_VERSION)},
		{Name: "capabilities", Value: value.Object{}},
		{Name: "clientInfo", Value: clientInfo()},
	}
	var result struct {
		ProtocolVersion            string
		Capabilities, Instructions jsontext.Value
	}
	if _, err := c.fetch(ctx, request{caller: caller, method: methodInitialize, params: params}, &result); err != nil {
		return err
	}
	if !slices.Contains(mcp.LegacyProtocolVersions(), result.ProtocolVersion) {
		return errRevision
	}
	c.greeting = greeting{result.Capabilities, result.Instructions}
	c.speak(result.ProtocolVersion)
	return c.wire.notify(ctx, caller, notification(methodInitialized, nil))
}

func (c *connection) speak(revision string) {
	c.revision = revision
	c.wire.speak(revision)
}

func (c *connection) ask(ctx context.Context, r request) (answer, error) {
	if r.id == 0 {
		r.id = c.lastID.Add(1)
	}
	if meta := c.meta(ctx); meta != nil {
		r.params = r.params.With("_meta", meta)
	}
	return c.wire.ask(ctx, r)
}

// meta is what the revision wants in each request, and the call's trace.
func (c *connection) meta(ctx context.Context) (meta value.Object) {
	if mcp.IsModernProtocol(c.revision) {
		meta = value.Object{
			{Name: mcp.MetaKeyProtocolVersion, Value: value.String(c.revision)},
			{Name: mcp.MetaKeyClientCapabilities, Value: value.Object{}},
			{Name: mcp.MetaKeyClientInfo, Value: clientInfo()},
		}
	}
	trace := telemetry.Carry(ctx)
	if trace.Parent != "" {
		meta = meta.With(telemetry.ParentName, value.String(trace.Parent))
	}
	if trace.State != "" {
		meta = meta.With(telemetry.StateName, value.String(trace.State))
	}
	return meta
}

// fetch decodes a request's result, and returns the answer that held it.
func (c *connection) fetch(ctx context.Context, r request, result any) (answer, error) {
	a, err := c.ask(ctx, r)
	if err == nil && json.Unmarshal(a.result, result, lenient) != nil {
		err = errMalformed
	}
	if err != nil {
		return answer{}, fmt.Errorf("%s: %w", r.method, err)
	}
	return a, nil
}

func clientInfo() value.Object {
	return value.Texts("name", "postern", "version", "1")
}
