package command

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/live"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

const (
	tokenVariable = "POSTERN_TOKEN"
	// maxTokenFileBytes is well above what a server takes, which then says so.
	maxTokenFileBytes = 1 << 20
)

// readToken returns "" if no token is given. Its errors quote neither the
// content nor the file's name, which may be a token given by mistake.
func readToken(file string, stdin io.Reader) (string, error) {
	source, from := stdin, "--token-file"
	switch file {
	case "-":
	case "":
		if os.Getenv(tokenVariable) == "" {
			return "", nil
		}
		source, from = strings.NewReader(os.Getenv(tokenVariable)), tokenVariable
	default:
		f, err := os.Open(file)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return "", fmt.Errorf("%s: %w; name a file that holds the token, or - for standard input", from, failure.Err)
		} else if err != nil {
			return "", err
		}
		defer f.Close()
		source = f
	}
	content, err := io.ReadAll(io.LimitReader(source, maxTokenFileBytes+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", from, err)
	}
	words := strings.Fields(textfile.Decode(content))
	if len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		words = words[1:]
	}
	foreign := func(r rune) bool { return r < ' ' || r > '~' || r == '"' }
	if len(content) > maxTokenFileBytes || len(words) != 1 || strings.ContainsFunc(words[0], foreign) {
		return "", fmt.Errorf("%s does not hold one token; give the access token alone, without quotes or JSON around it", from)
	}
	return words[0], nil
}

// liveReport is what a live check tried. Its findings stand with all the others.
type liveReport struct {
	Passed []string      `json:"passed"`
	Token  []live.Access `json:"token,omitempty"`
}

// print passes each text through Plain, as other machines wrote parts of it.
func (r *liveReport) print(p terminal.Printer) {
	for _, passed := range r.Passed {
		p.Line("%s %s", p.Green("ok:"), terminal.Plain(passed))
	}
	for _, access := range r.Token {
		printAccess(p, access)
	}
	if r.Token == nil {
		p.Line("%s", p.Dim("Only a token shows the audience and claims that the issuer gives: pass one with --token-file."))
	}
	p.Line("")
}

func printAccess(p terminal.Printer, access live.Access) {
	p.Heading(fmt.Sprintf("The token at the %s server: %s", access.Server, access.Verdict))
	who := access.Caller
	if who == nil {
		p.Line("%s", terminal.Plain(access.Why))
		return
	}
	p.Table([][]string{
		{"subject", who.Subject}, {"issuer", who.Issuer}, {"email", who.Email}, {"client", who.Client},
		{"groups", strings.Join(who.Groups, ", ")}, {"scopes", strings.Join(who.Scopes, " ")},
	})
	rows := [][]string{{"TOOL", "MAY CALL", "WHY"}}
	for _, t := range access.Tools {
		may := "no"
		if t.Allowed {
			may = "yes"
		}
		rows = append(rows, []string{t.Name, may, t.Why})
	}
	p.Line("")
	p.Table(rows)
}
