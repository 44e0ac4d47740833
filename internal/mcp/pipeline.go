package mcp

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/tool"
)

// serve is the path of every request. A step that refuses has answered.
func (e *endpoint) serve(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	if !e.checkOrigin(w, r) || !e.checkSize(w, r) {
		return
	}
	caller, ok := e.Guard.Authenticate(w, r)
	if !ok {
		return
	}
	ctx, place := e.Ledger.Begin(r.Context(), caller.Principal(), e.Limits)
	defer place.End()
	m := e.readMessage(ctx, w, r)
	t, known := e.find(m)
	o, r := observe(ctx, w, r, began, m, t)
	defer o.end(r.Context())
	if !known {
		if e.checkOther(o, r, caller, m, place) {
			e.serveOther(o, r, caller, m)
		}
		return
	}
	x := e.begin(o, r, caller, m, t, place)
	if x.checkScope() && x.checkLoad() && x.checkRate() && x.checkProtocol() && x.parseArguments() {
		x.runAndReply()
	}
}

// serveOther answers whatever is not a call of a known tool, resource or prompt.
func (e *endpoint) serveOther(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	answer := e.wire.answer(r, m)
	frame, sound := answer.frame(e.gap(m.method))
	switch list := e.lists[m.method]; {
	case !sound || m.method == mcp.MethodToolsCall:
		answer.send(w)
	case list != nil:
		frame.send(w, list.visibleTo(caller))
	case m.method == mcp.MethodCompletionComplete:
		e.complete(r.Context(), w, caller, m, frame)
	case m.method == mcp.MethodResourcesRead:
		failure(r, m, tool.Errorf(tool.NotFound, noSuchResource)).send(w)
	case m.method == mcp.MethodPromptsGet:
		failure(r, m, tool.Errorf(tool.NotFound, noSuchPrompt)).send(w)
	}
}

// gap is the member that the endpoint fills in a method's result. It is empty
// where mcp-go has the whole answer.
func (e *endpoint) gap(method mcp.MCPMethod) string {
	if list := e.lists[method]; list != nil {
		return list.gap()
	}
	return gaps[method]
}

func (x *exchange) checkScope() bool {
	lacked := lacking(x.call.Caller, x.scopes)
	if lacked == nil {
		return true
	}
	x.refuseUnread(tool.Errorf(tool.Forbidden, "The caller lacks the scope %s.", strings.Join(lacked, " and ")))
	x.Guard.DemandScope(x.w, x.call.Caller, lacked...)
	return false
}

func (x *exchange) checkRate() bool {
	wait, ok := x.limiter.Allow(x.call.Caller.Principal())
	if !ok {
		x.turnAway(tooManyCalls(wait))
	}
	return ok
}

func tooManyCalls(wait time.Duration) *tool.Error {
	why := tool.Errorf(tool.RateLimited, "Too many calls, so this one did not run. Wait %d s, then send it again.", ratelimit.Seconds(wait))
	return ratelimit.RetryAfter(why, wait)
}

func (x *exchange) checkProtocol() bool {
	var refusal *answer
	if x.frame, refusal = x.wire.frameCall(x.r, x.message); refusal != nil {
		why := tool.Errorf(tool.Rejected, "The request does not follow the protocol.")
		x.refuseUnread(why.Because(fmt.Errorf("status %d: %s", refusal.status, refusal.body)))
		refusal.send(x.w)
	}
	return refusal == nil
}

func (x *exchange) parseArguments() bool {
	err := catch(func() (err error) {
		x.arguments, err = x.tool.Args.Parse(x.sent, &x.call)
		return err
	})
	if err != nil {
		why := tool.AsError(err)
		x.refuse(why)
		x.fail(why)
	}
	return err == nil
}

// run hands the call to its tool: the gates, the steps and the shaping.
func (x *exchange) run() (members []byte, err error) {
	err = catch(func() error {
		result, err := x.tool.Run(x.r.Context(), x.call, x.arguments)
		if err == nil {
			members, err = x.members(x, result)
		}
		return err
	})
	// A client that is slow to take its reply keeps no service waiting.
	_ = x.place.Use()
	return members, err
}

func (x *exchange) reply(members []byte, err error) {
	if err == nil {
		x.logSuccess()
		x.frame.send(x.w, members)
		return
	}
	why := tool.AsError(err)
	why.Reference, x.w.code = x.call.Reference, why.Code
	x.logError(why.Code, err)
	x.fail(why)
}
