package endpoint

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/tool"
)

// serve is the path of every request. A step that refuses has answered.
func (e *endpoint) serve(w http.ResponseWriter, r *http.Request) {
	if !e.checkOrigin(w, r) || !e.checkSize(w, r) {
		return
	}
	caller, ok := e.Guard.Authenticate(w, r)
	if !ok {
		return
	}
	m := e.readMessage(w, r)
	t, known := e.tools[m.tool]
	if !known {
		e.serveOther(w, r, caller, m)
		return
	}
	x := e.begin(w, r, caller, m, t)
	if x.checkScope() && x.checkRate() && x.checkProtocol() && x.parseArguments() {
		x.reply(x.run())
	}
}

// serveOther answers whatever is not a call of a known tool.
func (e *endpoint) serveOther(w http.ResponseWriter, r *http.Request, caller tool.Caller, m message) {
	if wait, ok := e.limiter.Allow(caller.Principal()); !ok {
		w.Header().Set("Retry-After", strconv.Itoa(seconds(wait)))
		protocolError(http.StatusTooManyRequests, codeRefused, m.id, "Too many requests. Wait %d s, then try again.", seconds(wait)).send(w)
		return
	}
	answer := e.wire.answer(r, m)
	if m.method == mcp.MethodToolsList {
		if frame, ok := answer.frame(noTools); ok {
			frame.send(w, e.lists.visibleTo(caller))
			return
		}
	}
	answer.send(w)
}

func (x *exchange) checkScope() bool {
	if x.call.Caller.Holds(x.tool.Scope) {
		return true
	}
	x.refuseUnread(tool.Errorf(tool.Forbidden, "The caller lacks the scope %s.", x.tool.Scope))
	x.Guard.DemandScope(x.w, x.call.Caller, x.tool.Scope)
	return false
}

func (x *exchange) checkRate() bool {
	wait, ok := x.limiter.Allow(x.call.Caller.Principal())
	if ok {
		return true
	}
	// Even a refusal needs a frame to be sent in.
	if x.checkProtocol() {
		why := tool.Errorf(tool.RateLimited, "Too many calls, so this one did not run. Wait %d s, then send it again.", seconds(wait))
		why.Details = fmt.Appendf(nil, `{"retry_after":%d}`, seconds(wait))
		x.refuseUnread(why)
		x.frame.send(x.w, errorMembers(why))
	}
	return false
}

func (x *exchange) checkProtocol() bool {
	answer := x.wire.answer(x.r, x.message)
	var ok bool
	if x.frame, ok = answer.frame(noContent); !ok {
		why := tool.Errorf(tool.Rejected, "The request does not follow the protocol.")
		x.refuseUnread(why.Because(fmt.Errorf("status %d: %s", answer.status, answer.body)))
		answer.send(x.w)
	}
	return ok
}

func (x *exchange) parseArguments() bool {
	err := catch(func() (err error) {
		x.arguments, err = x.tool.Args.Parse(x.message.arguments, &x.call)
		return err
	})
	if err != nil {
		why := tool.AsError(err)
		x.refuse(why)
		x.frame.send(x.w, errorMembers(why))
	}
	return err == nil
}

// run hands the call to its tool: the gates, the steps and the shaping.
func (x *exchange) run() (result tool.Result, err error) {
	err = catch(func() (err error) {
		result, err = x.tool.Run(x.r.Context(), x.call, x.arguments)
		return err
	})
	text := jsontext.Value(result.JSON)
	if err == nil && result.Content == nil && (text.Kind() != '{' || !text.IsValid(jsontext.AllowDuplicateNames(true))) {
		err = errors.New("the tool's result is not a JSON object")
	}
	return result, err
}

func (x *exchange) reply(result tool.Result, err error) {
	if err == nil {
		x.logSuccess()
		x.frame.send(x.w, resultMembers(result))
		return
	}
	why := tool.AsError(err)
	why.Reference = x.call.Reference
	x.logError(why.Code, err)
	x.frame.send(x.w, errorMembers(why))
}

// seconds rounds up, so that whoever waits that long gets through.
func seconds(wait time.Duration) int { return max(1, int((wait+time.Second-1)/time.Second)) }
