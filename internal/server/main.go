package server

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/postern-mcp/postern/internal/server/telemetry/export"
	"github.com/postern-mcp/postern/internal/server/version"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Server is what a server's binary runs.
type Server interface {
	Serve(ctx context.Context) error
	Reload(ctx context.Context) error
	Close() error
}

// Flags is what the command line says to serve.
type Flags struct {
	Catalog  string
	Services []string
}

// addServices refuses an empty name, or an unset variable would serve every service.
func (f *Flags) addServices(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "" {
			return errors.New("a name is empty; write billing or billing,helpdesk")
		}
		f.Services = append(f.Services, name)
	}
	return nil
}

// Main is the whole of a server's binary: flags, logs and signals. It returns the exit status.
func Main(name string, open func(ctx context.Context, given Flags, log *slog.Logger) (Server, error)) int {
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	var given Flags
	flags.StringVar(&given.Catalog, "c", "postern.yaml", "the catalog `FILE`")
	flags.Func("services", "serve only these services of the catalog, as `A,B`", given.addServices)
	var level slog.Level
	flags.TextVar(&level, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	printVersion := flags.Bool("version", false, "print the version")
	probed := flags.String("probe", "", "only ask this `URL`, and exit with 0 if it answers 200")
	switch err := flags.Parse(os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return exitUsage
	case flags.NArg() > 0:
		fmt.Fprintf(os.Stderr, "%s takes no arguments; name the catalog with -c %s\n", name, flags.Arg(0))
		return exitUsage
	case *printVersion:
		fmt.Println(name, "version", version.String())
		return 0
	case *probed != "":
		if err := probe(*probed); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return exitFailure
		}
		return 0
	}

	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("server", name)
	slog.SetDefault(log)
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	ctx, drain := context.WithCancel(context.Background())
	defer drain()
	context.AfterFunc(signalled, func() {
		stop() // From here on, a second signal ends the process at once.
		drain()
	})
	hangups := CatchHangups()
	tuneCollector(ctx)

	flush, err := export.Start(ctx, name, log)
	if err != nil {
		return cannotStart(log, err)
	}
	server, err := open(ctx, given, log)
	if err != nil {
		return cannotStart(log, err)
	}
	go hangups.Reload(ctx, server.Reload)
	err = errors.Join(server.Serve(ctx), server.Close())
	flush()
	if err != nil {
		log.Error("stopped", "error", err)
		return exitFailure
	}
	log.Info("stopped")
	return 0
}

// cannotStart logs a line for each problem, so that every one reads on its own.
func cannotStart(log *slog.Logger, err error) int {
	for problem := range strings.Lines(err.Error()) {
		log.Error("cannot start", "problem", strings.TrimSpace(problem))
	}
	return exitFailure
}
