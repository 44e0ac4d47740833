package mcp

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/tool"
)

// respondTimeout bounds how long the child's output goes unread while it reads no input.
const respondTimeout = time.Second

// likeMCPGo gives the tags of mcp-go's messages the meaning that they were written for.
var likeMCPGo = jsonv1.DefaultOptionsV1()

// stdio exchanges JSON-RPC lines with a child. mcp-go's own transport would read
// a line of any length, and wait for ever on a child that has stopped reading.
type stdio struct {
	input io.WriteCloser
	hide  redactor
	// turn is held while a line is written.
	turn chan struct{}
	// ended is closed once the child has exited and all its output has been received.
	ended chan struct{}

	mu      sync.Mutex
	waiting map[string]chan *transport.JSONRPCResponse
	// unread counts the overlong lines whose requests are still waiting.
	unread int
}

func newStdio(input io.WriteCloser, hide redactor) *stdio {
	return &stdio{
		input: input, hide: hide,
		turn: make(chan struct{}, 1), ended: make(chan struct{}), waiting: map[string]chan *transport.JSONRPCResponse{},
	}
}

func (s *stdio) ask(ctx context.Context, r request) (answer, error) {
	message := r.message()
	reply := s.expect(message.ID)
	defer s.abandon(message.ID)
	if err := s.send(ctx, message, r.once); err != nil {
		return answer{}, err
	}
	var response *transport.JSONRPCResponse
	select {
	case response = <-reply:
	case <-ctx.Done():
		return answer{}, ctx.Err()
	case <-s.ended:
		if len(reply) == 0 {
			return answer{}, fmt.Errorf("%w: the child exited", errBroken)
		}
		response = <-reply
	}
	if response == nil {
		return answer{}, errTooLarge
	}
	if r.method == methodCall {
		if err := admission.Hold(ctx, admission.Text(len(response.Result))); err != nil {
			return answer{}, err
		}
	}
	return answerOf(response, s.hide)
}

func (s *stdio) notify(ctx context.Context, _ tool.Caller, n mcp.JSONRPCNotification) error {
	return s.send(ctx, n, nil)
}

func (s *stdio) speak(string) {}

// send returns once the line is on its way. A line that is begun is finished,
// whatever becomes of ctx, since half of one would spoil the next.
func (s *stdio) send(ctx context.Context, message any, once *Once) error {
	line, err := json.Marshal(message, likeMCPGo)
	if err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err = ctx.Err(); err == nil && s.hasEnded() {
		err = fmt.Errorf("%w: the child exited", errBroken)
	}
	if err != nil {
		<-s.turn
		return err
	}
	if once != nil {
		once.OnDispatch()
	}
	go func() {
		_, _ = s.input.Write(append(line, '\n')) // It fails only on a child that is gone, which ask sees.
		<-s.turn
	}()
	return nil
}

func (s *stdio) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// receive takes a line of the child's output. Banners and notifications are ignored.
func (s *stdio) receive(line []byte) {
	var message struct {
		transport.JSONRPCResponse
		Method string `json:"method"`
	}
	if json.Unmarshal(line, &message, likeMCPGo) != nil || message.ID.IsNil() {
		return
	}
	if message.Method != "" {
		ctx, cancel := context.WithTimeout(context.Background(), respondTimeout)
		defer cancel()
		_ = s.send(ctx, respond(transport.JSONRPCRequest{ID: message.ID, Method: message.Method}), nil) // Nothing of ours waits on it.
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reply, ok := s.waiting[message.ID.String()]; ok {
		reply <- &message.JSONRPCResponse
		delete(s.waiting, message.ID.String())
		s.blame()
	}
}

// receiveLong notes a line that was too long to tell whose reply it is.
func (s *stdio) receiveLong() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread++
	s.blame()
}

// blame fails the waiting requests once there are no more of them than overlong lines, which must then have been their replies.
func (s *stdio) blame() {
	if len(s.waiting) > s.unread {
		return
	}
	for _, reply := range s.waiting {
		reply <- nil
	}
	clear(s.waiting)
	s.unread = 0
}

func (s *stdio) expect(id mcp.RequestId) <-chan *transport.JSONRPCResponse {
	reply := make(chan *transport.JSONRPCResponse, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[id.String()] = reply
	return reply
}

// abandon takes an overlong line, if there was one, to have been this request's reply.
func (s *stdio) abandon(id mcp.RequestId) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.waiting[id.String()]; ok {
		delete(s.waiting, id.String())
		s.unread = max(s.unread-1, 0)
	}
}
