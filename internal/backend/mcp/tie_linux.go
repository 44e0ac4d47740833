package mcp

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startTied starts cmd in a process group of its own, which dies with the
// server even if that is killed.
//
// Pdeathsig reaches the child alone. For the rest of the group the server holds
// both ends of a pipe, each set to send it SIGKILL when the other closes (see
// F_SETSIG in fcntl(2)), as the kernel closes them when the server dies.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	untie = func() {
		for _, end := range ends {
			_ = unix.Close(end) // Nothing was written.
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		untie()
		return nil, err
	}
	for _, end := range ends {
		for _, set := range [][2]int{{unix.F_SETOWN, -cmd.Process.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), set[0], set[1]); err != nil {
				// The group is gone already, or a sandbox forbids this. Pdeathsig still holds.
				return untie, nil //nolint:nilerr // The child has started.
			}
		}
	}
	return untie, nil
}
