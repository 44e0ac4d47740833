package mcp

import (
	"fmt"
	"log/slog"
	"os/exec"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	// stopGrace is how long a child has after its input closes, and again after SIGTERM.
	stopGrace = time.Second
	// outputGrace is how long a dead child's own children may keep its output open.
	outputGrace = 500 * time.Millisecond

	stderrLineBytes = 64 << 10
	stderrLinesKept = 10
)

// Child is an upstream that runs as a child process.
type Child struct {
	// Command is the program and its arguments. A bare name is sought in the server's PATH.
	Command []string
	// Dir is where it runs, and where a program's relative path starts.
	Dir string
	// Env is its whole environment.
	Env []Variable
}

type childDialer struct {
	Child
	replyBytes int
	log        *slog.Logger
}

func newChildDialer(c Child, replyBytes int, log *slog.Logger) (dialer, error) {
	if _, _, err := resolve(c.Env); err != nil {
		return nil, err
	}
	return &childDialer{Child: c, replyBytes: replyBytes, log: log}, nil
}

func (d *childDialer) perCaller() bool { return false }
func (d *childDialer) close()          {}

func (d *childDialer) open(tool.Caller) (wire, error) {
	values, secrets, err := resolve(d.Env)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(d.Command[0], d.Command[1:]...)
	// A nil Env would hand down the server's own.
	cmd.Dir, cmd.Env, cmd.WaitDelay = d.Dir, []string{}, outputGrace
	for i, variable := range d.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+values[i])
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	c := &child{stdio: newStdio(input, hiding(secrets)), dialer: d, cmd: cmd, values: values}
	started := make(chan error)
	go c.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting the child: %w", err)
	}
	return c, nil
}

// child is one run of the program.
type child struct {
	*stdio
	dialer *childDialer
	cmd    *exec.Cmd
	// values is what its environment held when it started.
	values   []string
	stopping atomic.Bool
	// lastWords is the end of its standard error.
	lastWords []string
}

func (c *child) run(started chan<- error) {
	// Linux signals a child when the thread that started it ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.ended)

	stdout := &lineWriter{limit: c.dialer.replyBytes, onLine: c.receive, onLong: c.receiveLong}
	stderr := &lineWriter{limit: stderrLineBytes, onLine: c.overhear, onLong: func() { c.overhear([]byte("(a very long line)")) }}
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	untie, err := startTied(c.cmd)
	if started <- err; err != nil {
		return
	}
	defer untie()
	_ = c.cmd.Wait() // ProcessState says how it ended.
	signalFamily(c.cmd.Process, syscall.SIGKILL)
	stdout.flush()
	stderr.flush()
	if !c.stopping.Load() {
		c.dialer.log.Warn("an upstream's child exited; the next call starts it again", "status", c.cmd.ProcessState.String(), "stderr", c.lastWords)
	}
}

func (c *child) overhear(line []byte) {
	text := value.Shorten(c.hide(string(line)), loggedBytes)
	c.dialer.log.Debug("an upstream's child printed a line", "stderr", text)
	c.lastWords = append(c.lastWords[max(len(c.lastWords)+1-stderrLinesKept, 0):], text)
}

// usable is also false once a secret has rotated, since only a new child can be given it.
func (c *child) usable() bool {
	values, _, err := resolve(c.dialer.Env)
	return !c.hasEnded() && err == nil && slices.Equal(values, c.values)
}

func (c *child) close() {
	c.stopping.Store(true)
	_ = c.input.Close() // It is closed already if the child has exited.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-c.ended:
			return
		case <-time.After(stopGrace):
			signalFamily(c.cmd.Process, signal)
		}
	}
	<-c.ended
}
