package command

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/cmd/postern/internal/trial"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// The statuses of a test.
const (
	testPassed  = "passed"
	testFailed  = "failed"
	testLeftOut = "left_out"
)

// shownBytes bounds a failure's answer on a terminal. --json has all of it.
const shownBytes = 2000

func newTest() *cobra.Command {
	var file, pattern string
	var asJSON, writes bool
	var chosen *regexp.Regexp
	cmd := &cobra.Command{
		Use:   "test",
		Short: "Run the catalog's own tests",
		Args:  cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if chosen, err = regexp.Compile(pattern); err != nil {
				return fmt.Errorf("--run takes a regular expression: %w", err)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			c, err := catalog.Load(catalog.Source{File: file})
			if err != nil {
				return err
			}
			return deliver(cmd, runTests(cmd, c, chosen, writes), asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&writes, "writes", false, "let writes last, and so run the tests that cannot be rolled back too")
	cmd.Flags().StringVar(&pattern, "run", "", "run only the tests whose name matches `PATTERN`, a regular expression")
	return cmd
}

type testReport struct {
	OK      bool         `json:"ok"`
	Passed  int          `json:"passed"`
	Failed  int          `json:"failed"`
	LeftOut int          `json:"left_out"`
	Tests   []testResult `json:"tests"`
	// Error says why no test ran.
	Error string `json:"error,omitzero"`
}

type testResult struct {
	Name    string         `json:"name"`
	Place   string         `json:"place"`
	Status  string         `json:"status"`
	Failure *trial.Failure `json:"failure,omitzero"`
	// Reason says why it was left out.
	Reason string `json:"reason,omitzero"`
}

func runTests(cmd *cobra.Command, c *catalog.Catalog, chosen *regexp.Regexp, writes bool) testReport {
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	defer terminal.Progress(cmd.ErrOrStderr(), "Testing")()
	r := testReport{Tests: []testResult{}}
	for _, test := range c.Tests {
		if !chosen.MatchString(test.Name) {
			continue
		}
		result := testResult{Name: test.Name, Place: test.Place}
		var err error
		if result.Failure, err = trial.Run(ctx, c, test, writes, warnings(cmd)); err != nil {
			result.Status, result.Reason, r.LeftOut = testLeftOut, err.Error(), r.LeftOut+1
		} else if result.Failure != nil {
			result.Status, r.Failed = testFailed, r.Failed+1
		} else {
			result.Status, r.Passed = testPassed, r.Passed+1
		}
		r.Tests = append(r.Tests, result)
	}
	switch {
	case len(c.Tests) == 0:
		r.Error = c.File + " has no tests; add some under `tests`"
	case len(r.Tests) == 0:
		r.Error = fmt.Sprintf("no test's name matches %q", chosen)
	case len(r.Tests) == r.LeftOut:
		r.Error = "each would really write; run them with --writes"
	}
	r.OK = r.Failed == 0 && r.Error == ""
	return r
}

func (r testReport) fine() bool { return r.OK }

func (r testReport) print(p terminal.Printer) {
	for _, test := range r.Tests {
		switch name := terminal.Plain(test.Name); test.Status {
		case testPassed:
			p.Line("%s        %s", p.Green("ok"), name)
		case testLeftOut:
			p.Line("%s  %s %s", p.Yellow("left out"), name, p.Dim("("+terminal.Plain(test.Reason)+"; add --writes)"))
		default:
			p.Line("%s      %s", p.Bold("FAIL"), name)
			printFailure(p, test.Failure)
		}
	}
	if r.Error != "" {
		p.Line("No test ran: %s.", r.Error)
		return
	}
	p.Line("%d passed, %d failed, %d left out.", r.Passed, r.Failed, r.LeftOut)
}

func printFailure(p terminal.Printer, f *trial.Failure) {
	p.Line("%s", plainLines(f.Place+": "+f.Message, ""))
	if f.Got != nil {
		p.Line("  %s gave %s", f.Tool, terminal.Plain(value.Shorten(string(f.Got), shownBytes)))
	}
	if f.Cause != "" {
		p.Line("  cause: %s", terminal.Plain(f.Cause))
	}
}
