//go:build faults

// Package fault obeys one variable in this build.
//
// POSTERN_FAULT_DIR names a folder. When a file named kill-POINT or stop-POINT
// appears there, the first process to reach that point removes the file, and
// sends itself SIGKILL or SIGSTOP.
package fault

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// At marks a boundary of the write path.
func At(point string) {
	dir := os.Getenv("POSTERN_FAULT_DIR")
	for action, signal := range map[string]syscall.Signal{"kill-": syscall.SIGKILL, "stop-": syscall.SIGSTOP} {
		if dir != "" && os.Remove(filepath.Join(dir, action+point)) == nil {
			_ = syscall.Kill(os.Getpid(), signal)
			// The signal may reach this thread late, and it must not pass the point meanwhile.
			time.Sleep(100 * time.Millisecond)
		}
	}
}
