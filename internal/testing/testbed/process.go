package testbed

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs beside a test.
type Process struct {
	cmd    *exec.Cmd
	output Buffer
	exited chan struct{}
}

// StartProcess starts cmd and collects what it prints, unless cmd sends that
// elsewhere. The process is killed when the test ends and, on Linux, when the
// test binary dies.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := start(t, cmd, syscall.SIGKILL)
	t.Cleanup(func() { p.Kill(t) })
	return p
}

// start leaves cleanup to the caller. The process gets the signal if it is orphaned.
func start(t testing.TB, cmd *exec.Cmd, orphaned syscall.Signal) *Process {
	t.Helper()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	cmd.WaitDelay = 5 * time.Second // A grandchild may keep the output open.
	signalWhenOrphaned(cmd, orphaned)
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reads the status from cmd.ProcessState.
		close(p.exited)
	}()
	return p
}

// Output returns all that the process has printed so far.
func (p *Process) Output() string { return p.output.String() }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await waits until done reports true. It fails at once if the process ends first.
func (p *Process) Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	Eventually(t, what, func() bool {
		t.Helper()
		exited := p.Exited()
		if done() {
			return true
		}
		if exited {
			t.Fatalf("%s ended (%v) before: %s\n%s", p.cmd.Path, p.cmd.ProcessState, what, p.Output())
		}
		return false
	})
}

// AwaitOutput waits until the process has printed text.
func (p *Process) AwaitOutput(t testing.TB, text string) {
	t.Helper()
	p.Await(t, "the output "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit status, which is -1 if a signal ended the process.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(os.Kill)
		t.Fatalf("%s still ran after %v\n%s", p.cmd.Path, Patience, p.Output())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends a signal and waits for the process to end.
func (p *Process) Stop(t testing.TB, signal os.Signal) int {
	t.Helper()
	p.Signal(signal)
	return p.Wait(t)
}

// Kill ends the process with no warning.
func (p *Process) Kill(t testing.TB) {
	t.Helper()
	p.Stop(t, os.Kill)
}

// output runs cmd to its end and returns what it printed, less the last newline.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSuffix(stdout.String(), "\n")
}

// Buffer collects output, and is safe for concurrent use.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
