package command_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/cmd/postern/internal/command"
)

const gatedNotes = bothTools + `        allow: [{if: '"staff" in caller.groups && caller.subject == "clerk"', else: Only the clerk may.}]
`

// visitor is a browser at one page.
type visitor struct {
	client *http.Client
	at     string
	status int
	header http.Header
	page   string
}

func visit(link string) *visitor {
	v := &visitor{client: &http.Client{Jar: must(cookiejar.New(nil))}}
	return v.send(must(http.NewRequest(http.MethodGet, link, nil)))
}

func (v *visitor) send(r *http.Request) *visitor {
	reply, err := v.client.Do(r)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return &visitor{v.client, reply.Request.URL.String(), reply.StatusCode, reply.Header, string(must(io.ReadAll(reply.Body)))}
}

func (v *visitor) form(fields string) *http.Request {
	if token := regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindStringSubmatch(v.page); token != nil {
		fields += "&csrf=" + url.QueryEscape(token[1])
	}
	r := must(http.NewRequest(http.MethodPost, v.at, strings.NewReader(fields)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (v *visitor) submit(fields string) *visitor { return v.send(v.form(fields)) }

func linkIn(t *testing.T, text string) string {
	t.Helper()
	link := regexp.MustCompile(`http://[\d.:]+/approvals/requests/\w+`).FindString(text)
	if link == "" {
		t.Fatalf("got no link in:\n%s", text)
	}
	return link
}

func TestDevCallsAsTheSubjectAndGroupsGiven(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, gatedNotes)
	for _, test := range []struct{ subject, groups, want string }{
		{"clerk", "", "Only the clerk may."},
		{"other", "staff", "Only the clerk may."},
		{"clerk", "sales, staff", `"status":"succeeded"`},
	} {
		stack, stop := startDev(t, anyPort, "--subject", test.subject, "--groups", test.groups)
		wantText(t, call(t, stack.Write, "notes_add_note", addNote), test.want)
		stop()
	}
	wantCount(t, db, "notes", 1)
}

func TestDevSignsInWhoeverMayApprove(t *testing.T) {
	for approval, who := range map[string]struct{ wrong, right string }{
		`{by: '"finance" in approver.groups && approver.email == "a@example.com"'}`: {"name=a&groups=sales&email=a@example.com", "name=a&groups=sales,+finance&email=a@example.com"},
		`{by: 'true'}`: {"as=caller", "name=a"},
		`{self: true}`: {"name=a", "as=caller"},
	} {
		newSandbox(t)
		db := newNotes(t, bothTools+"        approval: "+approval+"\n")
		stack, stop := startDev(t, anyPort, "--subject", "clerk")
		link := linkIn(t, call(t, stack.Write, "notes_add_note", addNote))
		visit(link).submit(who.wrong).submit("decision=approve")
		wantText(t, call(t, stack.Write, "notes_add_note", addNote), "approval_required")
		visit(link).submit(who.right).submit("decision=approve")
		wantText(t, call(t, stack.Write, "notes_add_note", addNote), `"status":"succeeded"`)
		stop()
		wantCount(t, db, "notes", 1)
	}
}

func TestDevKeepsTheCatalogsOperators(t *testing.T) {
	const section = issuerSection + `write:
  url: https://mcp.test/write
  redis: redis://REDIS
  secret: {file: keys/secret}
  audit: {store: "sqlite:own.db", signing_key: {file: keys/audit.pem}}
  approvals:
    url: https://mcp.test/elsewhere
    client: {id: own, secret: {env: POSTERN_TEST_UNSET}}
    operators: '"sre" in approver.groups'
`
	own := strings.Replace(section, "REDIS", miniredis.RunT(t).Addr(), 1)
	for _, test := range []struct {
		section, groups string
		want            bool
	}{{"", "", true}, {own, "", false}, {own, "sre", true}} {
		newSandbox(t)
		newNotes(t, bothTools+test.section)
		run(t, 0, "keygen", "keys")
		stack, stop := startDev(t, anyPort)
		trail := visit(stack.Pages + "/audit").submit("name=a&groups=" + test.groups)
		if got := trail.status == http.StatusOK; got != test.want || trail.at != stack.Pages+"/audit" {
			t.Errorf("groups %q: got status %d at %s, want admitted = %t", test.groups, trail.status, trail.at, test.want)
		}
		stop()
	}
}

func TestAnotherSiteCannotDriveDev(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools+"        approval: {by: 'true'}\n")
	stack, stop := startDev(t, anyPort)
	login := visit(linkIn(t, call(t, stack.Write, "notes_add_note", addNote)))
	wantText(t, login.submit("name=+&groups=<b>").page, "Give a name", "&lt;b&gt;")
	wantText(t, login.send(must(http.NewRequest(http.MethodGet, login.at+"&name=a&as=caller", nil))).page, "Who are you?")

	wantGuarded := func(v *visitor, fields string) {
		wantText(t, v.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
		for name, disguise := range map[string]func(*http.Request){
			"another site": func(r *http.Request) { r.Header.Set("Origin", "https://other.test") },
			"another port": func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") },
			"another name": func(r *http.Request) { r.Host = "other.test:" + r.URL.Port() },
		} {
			r := v.form(fields)
			disguise(r)
			if got := v.send(r); got.status != http.StatusForbidden || got.at != v.at {
				t.Errorf("%s at %s: got status %d at %s, want 403", name, v.at, got.status, got.at)
			}
		}
	}
	wantGuarded(login, "name=a")
	wantGuarded(login.submit("name=a"), "decision=approve")
	wantText(t, call(t, stack.Write, "notes_add_note", addNote), "approval_required")
	stop()
	wantCount(t, db, "notes", 0)
}

func TestTheServingDemoFinishesTheRefundAsDecided(t *testing.T) {
	newSandbox(t)
	for _, test := range []struct {
		decision, want string
		refunds        int
	}{{"deny&reason=Too+much", "Too much", 1}, {"approve", "25000 cents, once", 3}} {
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
		reader, writer := io.Pipe()
		go func() {
			command.Run(ctx, []string{"demo", anyPort, "--dir", "."}, nil, writer, t.Output())
			writer.Close()
		}()
		lines := bufio.NewScanner(reader)
		readUntil := func(mark string) string {
			for lines.Scan() {
				if strings.Contains(lines.Text(), mark) {
					return lines.Text()
				}
			}
			return ""
		}
		readUntil("waiting for you")
		login := visit(linkIn(t, readUntil("http://")))
		wantText(t, login.page, `value="approver"`, `value="finance"`)
		login.submit("name=approver&groups=finance").submit("decision=" + test.decision)
		wantText(t, readUntil(test.want), test.want)
		stop()
		must(io.Copy(io.Discard, reader))
		wantCount(t, openDatabase(t, "billing.db"), "refunds", test.refunds)
	}
}
