package author

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const guides = "../../docs/guides"

// A walk follows a guide as its reader would, in one folder and one shell.
//
//   - A block whose first line is `# NAME.EXT` or `-- NAME.EXT` is saved under that name. A `diff` block edits that file.
//   - In a `console` block, each `$ ` command must print what follows it. It goes on after a line that ends in `\` or `|`.
//     One that shows no output of its own must also succeed. One that ends in `&` runs until the test ends.
//   - In output, `…` is any text in a line, and a line of only `…` is any lines. The port 7678 is any port.
//   - In a command, `op_…` and `proof=…` are the last such values that were printed.
type walk struct {
	t       *testing.T
	dir     string
	unread  string
	shell   *testbed.Process
	input   io.Writer
	scratch string
	outputs []string // a file for each command so far
}

var (
	fenced    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^(?:#|--) ([\w./-]+\.\w+)\n`)
	prompted  = regexp.MustCompile(`(?m)^\$ ((?:.*[\\|]\n)*.*)\n`)
	pasted    = regexp.MustCompile(`\w+[=_]…`)
	someSpace = regexp.MustCompile(` +`)
)

// startWalk opens a page of docs/guides. The variables, as NAME=VALUE, are added to the shell's own.
func startWalk(t *testing.T, page string, variables ...string) *walk {
	t.Helper()
	w := &walk{t: t, dir: t.TempDir(), scratch: t.TempDir(), unread: readFile(t, filepath.Join(guides, page))}
	// The inner shell outlives a test that is killed, sees its input end, and stops its jobs.
	cmd := exec.Command("sh", "-c", "bash -o pipefail; exit")
	cmd.Dir = w.dir
	cmd.Env = append([]string{
		"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(harness.Binary(t, "postern")) + ":" + os.Getenv("PATH"),
	}, variables...)
	input, err := cmd.StdinPipe()
	harness.Must(t, err)
	w.input, w.shell = input, testbed.StartProcess(t, cmd)
	t.Cleanup(func() {
		input.Close()
		w.shell.Wait(t)
	})
	w.do(`trap 'kill -9 $(jobs -p); wait' EXIT`)
	return w
}

// replace changes the rest of the page, as where it names an address that the test must choose.
func (w *walk) replace(old, with string) {
	w.t.Helper()
	if !strings.Contains(w.unread, old) {
		w.t.Fatalf("the rest of the page lacks %q", old)
	}
	w.unread = strings.ReplaceAll(w.unread, old, with)
}

// until follows the page up to some words outside its blocks, where the test then acts for the reader.
func (w *walk) until(words string) {
	w.t.Helper()
	before, after, found := strings.Cut(w.unread, words)
	if !found || strings.Count(before, "```")%2 != 0 {
		w.t.Fatalf("the rest of the page lacks %q, or has it first in a block", words)
	}
	w.unread = after
	w.follow(before)
}

// finish follows the rest of the page.
func (w *walk) finish() {
	w.t.Helper()
	w.follow(w.unread)
	w.unread = ""
}

// do runs a command that the page does not show. It must succeed.
func (w *walk) do(command string) string {
	w.t.Helper()
	return w.run(command, "…\n")
}

// last returns the first group of the pattern's last match in all that was printed.
func (w *walk) last(pattern string) string {
	w.t.Helper()
	var printed strings.Builder
	for _, file := range w.outputs {
		printed.WriteString(readFile(w.t, file))
	}
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(printed.String(), -1)
	if matches == nil {
		w.t.Fatalf("nothing printed matches %s:\n%s", pattern, &printed)
	}
	return matches[len(matches)-1][1]
}

func (w *walk) follow(text string) {
	w.t.Helper()
	for _, block := range fenced.FindAllStringSubmatch(text, -1) {
		language, body := block[1], block[2]
		if language == "console" {
			commands, shown := prompted.FindAllStringSubmatch(body, -1), prompted.Split(body, -1)
			if commands == nil || shown[0] != "" {
				w.t.Fatalf("this block does not start with a command:\n%s", body)
			}
			for i, command := range commands {
				w.run(pasted.ReplaceAllStringFunc(command[1], w.paste), shown[i+1])
			}
		} else if name := fileName.FindStringSubmatch(body); name != nil {
			file := filepath.Join(strings.TrimSpace(w.do("pwd")), name[1])
			if language == "diff" {
				body = w.edited(readFile(w.t, file), body[len(name[0]):])
			}
			harness.Must(w.t, os.WriteFile(file, []byte(body), 0o600))
		}
	}
}

func (w *walk) paste(word string) string {
	w.t.Helper()
	const value = `[\w.-]*[\w-]`
	if name, isArgument := strings.CutSuffix(word, "=…"); isArgument {
		return name + "=" + w.last(`\b`+name+`(?:=|": ?")(`+value+`)`)
	}
	return w.last(`\b(` + strings.TrimSuffix(word, "…") + value + `)`)
}

// edited applies a diff, whose parts are set apart by lines of `@@`.
func (w *walk) edited(text, diff string) string {
	w.t.Helper()
	for part := range strings.SplitSeq(diff, "@@\n") {
		var before, after string
		for line := range strings.Lines(part) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		if count := strings.Count(text, before); count != 1 {
			w.t.Fatalf("the file has these lines %d times, want once:\n%s", count, before)
		}
		text = strings.Replace(text, before, after, 1)
	}
	return text
}

func (w *walk) run(command, shown string) string {
	w.t.Helper()
	output := filepath.Join(w.scratch, fmt.Sprint(len(w.outputs)))
	w.outputs = append(w.outputs, output)
	harness.Must(w.t, os.WriteFile(output+".sh", []byte(command+"\n"), 0o600))
	_, err := fmt.Fprintf(w.input, `. '%[1]s.sh' >'%[1]s' 2>&1 </dev/null; echo "$? %[1]s."`+"\n", output)
	harness.Must(w.t, err)
	w.shell.Await(w.t, "the end of "+command, func() bool { return strings.Contains(w.shell.Output(), output+".\n") })

	deadline := time.Now()
	if strings.HasSuffix(command, "&") {
		deadline, shown = deadline.Add(testbed.Patience), shown+"…\n"
	}
	got := readFile(w.t, output)
	for ; !shows(shown, got); got = readFile(w.t, output) {
		if time.Now().After(deadline) {
			w.t.Fatalf("$ %s\nprinted:\n%s\nand the page shows:\n%s", command, got, shown)
		}
		time.Sleep(10 * time.Millisecond)
	}
	if strings.Trim(shown, "…\n") == "" && !strings.Contains("\n"+w.shell.Output(), "\n0 "+output+".\n") {
		w.t.Fatalf("$ %s\nfailed:\n%s", command, got)
	}
	return got
}

// shows reports whether a page's output stands for the real one. A column's width may vary with what is in it.
func shows(shown, got string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line = strings.TrimRight(line, " \n"); strings.TrimSpace(line) == "…" {
			pattern.WriteString(`(?:.*\n)*`)
			continue
		}
		line = someSpace.ReplaceAllString(regexp.QuoteMeta(line), " +")
		pattern.WriteString(strings.NewReplacer("…", ".*", ":7678", `:\d+`).Replace(line) + ` *\n`)
	}
	if got != "" && !strings.HasSuffix(got, "\n") {
		got += "\n"
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(got)
}

func TestOutputIsHeldAgainstThePage(t *testing.T) {
	t.Parallel()
	const got = "id   op_1\nat 127.0.0.1:4000\ndone\n"
	for shown, want := range map[string]bool{
		"id op_…\nat 127.0.0.1:7678\ndone\n": true, "…\ndone\n": true, "id …\n  …\n": true,
		"": false, "id …\ndone\n": false, "id op_2\n…\n": false, "…\ndon\n": false, "…\nd.ne\n": false, "…\ndone\nmore\n": false,
	} {
		if shows(shown, got) != want {
			t.Errorf("%q stands for the output = %t, want %t", shown, !want, want)
		}
	}
}

func TestEveryGuideIsWalked(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("*_test.go")
	harness.Must(t, err)
	var tests strings.Builder
	for _, file := range files {
		tests.WriteString(readFile(t, file))
	}
	pages, err := os.ReadDir(guides)
	harness.Must(t, err)
	for _, page := range pages {
		if filepath.Ext(page.Name()) == ".md" && !strings.Contains(tests.String(), `startWalk(t, "`+page.Name()) {
			t.Errorf("no test walks %s", page.Name())
		}
	}
}
