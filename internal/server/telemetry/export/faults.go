package export

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
)

// faults takes what the SDK reports, as its error handler and as its logger.
// The SDK ignores a variable that it cannot use, so a report during the start
// stops the start. Later ones are about the collector, and are logged sparingly.
type faults struct {
	log    *slog.Logger
	rarely rate.Sometimes

	mu      sync.Mutex
	started bool
	early   []error
}

func newFaults(log *slog.Logger) *faults {
	return &faults{log: log, rarely: rate.Sometimes{Interval: time.Minute}}
}

// Handle implements otel.ErrorHandler.
func (f *faults) Handle(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.started {
		f.early = append(f.early, fmt.Errorf("an OTEL_ variable cannot be used; correct or unset it: %w", err))
		return
	}
	f.rarely.Do(func() { f.log.Warn("telemetry was not exported", "error", fmt.Sprintf("%.500s", err)) })
}

// endOfStart returns what has been reported so far.
func (f *faults) endOfStart() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started = true
	return errors.Join(f.early...)
}

// Error implements logr.LogSink, as do the rest.
func (f *faults) Error(err error, message string, details ...any) {
	f.Handle(fmt.Errorf("%s %v: %w", message, details, err))
}

func (*faults) Init(logr.RuntimeInfo)            {}
func (*faults) Enabled(int) bool                 { return false }
func (*faults) Info(int, string, ...any)         {}
func (f *faults) WithValues(...any) logr.LogSink { return f }
func (f *faults) WithName(string) logr.LogSink   { return f }
