package mcp

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/server/conns"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// serve is the path of every request. A check that returns false has answered.
func (e *endpoint) serve(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	if !e.checkOrigin(w, r) || !e.checkSize(w, r) {
		return
	}
	caller, ok := e.Guard.Authenticate(w, r)
	if !ok {
		return
	}
	conns.Of(r.Context()).Trust()
	ctx, place := e.Ledger.Begin(r.Context(), caller.Principal(), e.Limits)
	defer place.End()
	m := e.readMessage(ctx, w, r)
	t, known := e.find(m)
	o, r := observe(ctx, w, r, began, m, t)
	defer o.end(r.Context())
	if !known {
		if e.admitOther(o, r, caller, m, place) {
			e.serveOther(o, r, caller, m)
		}
		return
	}
	x := e.begin(o, r, caller, m, t, place)
	if !x.checkScope() || !x.checkMemory() {
		return
	}
	// Each way checks the protocol, and then calls prepare and run.
	if m.method == mcp.MethodResourcesRead || m.method == mcp.MethodPromptsGet {
		x.delegateCall()
	} else {
		x.callTool()
	}
}

// serveOther answers whatever is not a call of a known tool, resource or prompt.
func (e *endpoint) serveOther(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	switch {
	case m.method == mcp.MethodToolsList:
		e.listTools(w, r, caller, m)
	case m.method == mcp.MethodToolsCall:
		refuseUnknown(w, r, m, requestError(r.Header, m, mcp.INVALID_PARAMS, noSuchTool, value.Quote(value.String(m.name))))
	case m.method == mcp.MethodResourcesRead && len(e.Resources) > 0:
		refuseUnknown(w, r, m, notFound(r.Header, m, noSuchResource))
	case m.method == mcp.MethodPromptsGet && len(e.Prompts) > 0:
		refuseUnknown(w, r, m, notFound(r.Header, m, noSuchPrompt))
	case m.method == mcp.MethodCompletionComplete && e.completes():
		e.complete(w, r, caller, m)
	case e.isForTasks(r.Header, m):
		e.serveTask(w, r, caller, m)
	default:
		e.delegate(r, m, &delegation{caller: caller}).send(w)
	}
}

// checkScope comes before mcp-go, whose handlers cannot answer with a 403.
func (x *exchange) checkScope() bool {
	lacked := lacking(x.call.Caller, x.scopes)
	if lacked == nil {
		return true
	}
	x.refuseUnparsed(tool.Errorf(tool.Forbidden, "The caller lacks the scope %s.", strings.Join(lacked, " and ")))
	x.Guard.DemandScope(x.w, x.call.Caller, lacked...)
	return false
}

// prepare admits the call and parses its arguments. It records a refusal, and returns it.
func (x *exchange) prepare() *tool.Error {
	if why := x.admit(); why != nil {
		x.refuseUnparsed(why)
		return why
	}
	if err := x.parseArguments(); err != nil {
		why := tool.AsError(err)
		if x.Invalid != nil {
			why = cmp.Or(x.Invalid(x.r.Context(), x.call), why)
		}
		x.refuse(why)
		return why
	}
	return nil
}

// admit gives the call its place at its tool's services, and counts it against its caller's rate.
func (x *exchange) admit() *tool.Error {
	if why := x.place.Use(x.tool.Services...); why != nil {
		return why
	}
	wait, ok := x.limiter.Allow(x.call.Caller.Principal())
	if ok {
		return nil
	}
	why := tool.Errorf(tool.RateLimited, "Too many calls, so this one did not run. Wait %d s, then send it again.", ratelimit.Seconds(wait))
	return ratelimit.RetryAfter(why, wait)
}

func (x *exchange) parseArguments() error {
	return catch(func() (err error) {
		x.arguments, err = x.tool.Args.Parse(x.sent, &x.call)
		return err
	})
}

// run hands a prepared call to its tool (the gates, the steps and the shaping),
// gives the result to use, and logs the outcome.
func (x *exchange) run(use func(tool.Result) error) *tool.Error {
	err := catch(func() error {
		result, err := x.tool.Run(x.r.Context(), x.call, x.arguments)
		if err != nil {
			return err
		}
		return use(result)
	})
	// A client that is slow to take its reply keeps no service waiting.
	_ = x.place.Use()
	if err == nil {
		x.logSuccess()
		return nil
	}
	why := tool.AsError(err)
	why.Reference, x.w.code = x.call.Reference, why.Code
	x.logError(why.Code, err)
	return why
}
