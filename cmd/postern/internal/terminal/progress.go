package terminal

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	quietFor  = 2 * time.Second
	clearLine = "\r\x1b[K"
)

// Progress shows on a terminal that work goes on, once it has taken two
// seconds. The function that it returns wipes the line; call it once.
func Progress(w io.Writer, work string) (stop func()) {
	if !Is(w) {
		return func() {}
	}
	return showProgress(w, work)
}

func showProgress(w io.Writer, work string) (stop func()) {
	start, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		wipe := ""
		for wait := quietFor; ; wait = time.Second {
			select {
			case <-done:
				_, _ = io.WriteString(w, wipe)
				return
			case <-time.After(wait):
				_, _ = fmt.Fprintf(w, "%s%s… %s", clearLine, work, time.Since(start).Round(time.Second))
				wipe = clearLine
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}
