package writeserver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
)

// retries is what a model may send for one call that had the key k.
var retries = []string{`"idempotency_key":"k"`, `"idempotency_key":"new"`, `"idempotency_key":""`}

// wantNoSecondWrite makes a call whose reply is lost and one that succeeds, changes
// something, and retries each in every way.
func wantNoSecondWrite(t *testing.T, name, members string, before, after tool.Caller, change func(*till)) {
	t.Helper()
	for _, lost := range []bool{true, false} {
		s := newTill(t)
		if lost {
			s.loseReplies()
		}
		first := s.call(before, name, "%s", members+retries[0])
		id := first.Get("operation_id") + first.Get("error.operation_id")
		s.mend()
		change(s)
		for i, key := range retries {
			switch got := s.call(after, name, "%s", members+key); {
			case lost:
				got.Want(t, "error.code", "outcome_unknown", "error.operation_id", id)
			case i == 0:
				got.Want(t, "deduplicated", "true", "operation_id", id, "result.change", "1")
			default:
				got.Want(t, "error.code", "duplicate_suspected", "error.details.result.change", "1")
			}
		}
		s.wantChanges(1)
	}
}

func TestNoEditTurnsARetryIntoANewWrite(t *testing.T) {
	const upper, pay = `"thing":"6F9619FF-8B86-D011-B42D-00C04FC964FF",`, "pay: {duplicates: {window: 10m}} # pay"
	for name, c := range map[string]struct {
		members string
		edit    []string
	}{
		"a message reads a claim":        {"", []string{"Too dear.", `"Too dear for ${caller.email}."`}},
		"a step reads a claim":           {"", []string{`json: {thing:`, `json: {by: "${caller.email}", thing:`}},
		"a default changes":              {"", []string{"default: 100", "default: 200"}},
		"a default becomes what is sent": {`"cents":200,`, []string{"default: 100", "default: 200"}},
		"a default was what is sent":     {`"cents":100,`, []string{"default: 100", "default: 200"}},
		"an argument is added":           {"", []string{"          cents:", "          note: {type: string, default: none}\n          cents:"}},
		"a type changes":                 {`"cents":"5",`, []string{"cents: {type: integer, default: 100}", "cents: {type: [integer, string], default: 100}"}},
		"a format is added":              {upper, []string{"type: string, default: x", "type: string, format: uuid"}},
		"an argument becomes sensitive":  {`"thing":"abcdef",`, []string{"default: x,", "optional: true, sensitive: true,"}},
		"duplicates compares less":       {"", []string{pay, "pay: {duplicates: {args: [thing], by: all}}"}},
		"duplicates is turned off":       {"", []string{pay, "pay: {duplicates: false}"}},
		"a lock and a gate are added":    {"", []string{pay, `pay: {locks: ["${caller.email}"], confirm: true}`}},
		"the request goes elsewhere":     {"", []string{"/changes", "/v2/changes"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantNoSecondWrite(t, "till_pay", c.members, bot(""), bot(""), func(s *till) { s.edit(c.edit...) })
		})
	}
	t.Run("a step no longer reads a claim", func(t *testing.T) {
		who := bot(`"tenant":"a"`)
		wantNoSecondWrite(t, "till_for_tenant", "", who, who, func(s *till) { s.edit("${caller.claims.tenant}", "one") })
	})
}

func TestNoNewTokenTurnsARetryIntoANewWrite(t *testing.T) {
	before := bot(`"tenant":"a","jti":"1","exp":1,"scope":"a b","roles":["x"],"org":{"id":1,"teams":[1,2]}`, "a", "b")
	after := bot(`"tenant":"a","jti":"2","exp":2,"scope":"b a c","roles":["y"],"org":{"id":1,"teams":[2]},"new":1`, "c", "b", "a")
	wantNoSecondWrite(t, "till_for_team", "", before, after, func(*till) {})
}

func TestCallsForTwoTenantsShareNoResult(t *testing.T) {
	s, a, b, neither := newTill(t), bot(`"tenant":"a"`), bot(`"tenant":"b"`), bot("")
	release := s.hold()
	first := s.begin(a, "till_for_tenant", "%s", retries[0])
	s.awaitChanges(1)
	for _, key := range retries {
		s.call(b, "till_for_tenant", "%s", key).Want(t, "error.code", "busy", "error.operation_id", "")
	}
	release()
	(<-first).Want(t, "status", "succeeded")
	s.call(b, "till_for_tenant", "%s", retries[0]).Want(t, "error.code", "key_conflict", "error.details.result", "")
	for who, want := range map[*tool.Caller]string{&a: "1", &b: "", &neither: ""} {
		s.call(*who, "postern_get_operation", "%s", retries[0]).Want(t, "status", "succeeded", "result.change", want)
	}
	s.call(b, "till_for_tenant", "").Want(t, "deduplicated", "false", "result.change", "2")
	s.call(a, "till_for_tenant", "").Want(t, "error.code", "duplicate_suspected", "error.details.result.change", "1")
	// A token that has lost the claim may be either's, so it neither runs nor sees.
	for _, key := range retries {
		s.call(neither, "till_for_tenant", "%s", key).Want(t, "error.code", "duplicate_suspected", "error.details.result.change", "")
	}
	s.wantChanges(2)
}

func TestCallsForTwoCustomersAreDifferentCalls(t *testing.T) {
	s := newTill(t)
	forCustomer := func(id string, level int) func() rig.Answer {
		proof := s.call(bot(""), "till_identify", `"thing":%q,"cents":%d`, id, level).Get("result.proof")
		return func() rig.Answer { return s.call(bot(""), "till_for_customer", `"proof":%q`, proof) }
	}
	ann, annAgain, bob, cy, di := forCustomer("ann", 1), forCustomer("ann", 2), forCustomer("bob", 1), forCustomer("cy", 1), forCustomer("di", 1)
	s.changes.Store(0)
	s.loseReplies()
	ann().Want(t, "error.code", "outcome_unknown")
	s.mend()
	bob().Want(t, "result.change", "2")
	cy().Want(t, "result.change", "3")
	wantAsBefore := func() {
		t.Helper()
		ann().Want(t, "error.code", "outcome_unknown")
		annAgain().Want(t, "error.code", "outcome_unknown")
		bob().Want(t, "error.code", "duplicate_suspected", "error.details.result.change", "2")
	}
	wantAsBefore()
	s.edit(`{customer: "${proof.id}"}`, `{customer: "${proof.id}", level: "${proof.level}"}`)
	wantAsBefore()
	di().Want(t, "result.change", "4")
	wantAsBefore()
	s.wantChanges(4)
}

func TestWithoutDuplicatesEachKeyIsACall(t *testing.T) {
	s := newTill(t)
	release := s.hold()
	var answers []<-chan rig.Answer
	for i := range 5 {
		answers = append(answers, s.begin(bot(""), "till_tip", `"idempotency_key":"k%d"`, i))
	}
	s.awaitChanges(5)
	s.call(bot(""), "till_tip", `"idempotency_key":"k0"`).Want(t, "error.code", "in_progress", "error.retry", "same_call")
	// With no key, nothing would catch the call if it came again.
	twin := s.call(bot(""), "till_tip", "").Want(t, "error.code", "in_progress", "error.retry", "no")
	if message := twin.Get("error.message"); !strings.Contains(message, "Do not send it again") || !strings.Contains(message, "postern_get_operation") {
		t.Errorf("got the advice %q", message)
	}
	release()
	for _, answer := range answers {
		(<-answer).Want(t, "status", "succeeded", "deduplicated", "false")
	}
	s.call(bot(""), "postern_get_operation", `"operation_id":%q`, twin.Get("error.operation_id")).Want(t, "status", "succeeded")
	s.wantChanges(5)
}

func TestWithoutDuplicatesAnUnknownStillBlocksBehindLaterCalls(t *testing.T) {
	s, held := newTill(t), make(chan struct{})
	s.then.Store(new(func() { <-held; panic(http.ErrAbortHandler) }))
	first := s.begin(bot(""), "till_tip", `"idempotency_key":"a"`)
	s.awaitChanges(1)
	s.mend()
	s.call(bot(""), "till_tip", `"idempotency_key":"b"`).Want(t, "status", "succeeded")
	s.call(bot(""), "till_tip", `"idempotency_key":"c"`).Want(t, "status", "succeeded")
	close(held)
	id := (<-first).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	s.call(bot(""), "till_tip", `"idempotency_key":"d"`).Want(t, "error.code", "outcome_unknown", "error.operation_id", id)
	s.wantChanges(3)
}

func TestAUUIDInEitherCaseIsOneCall(t *testing.T) {
	const id = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
	s := newTill(t)
	release := s.hold()
	first := s.begin(bot(""), "till_refund", `"thing":%q`, id)
	s.awaitChanges(1)
	s.call(bot(""), "till_refund", `"thing":%q`, strings.ToUpper(id)).Want(t, "error.code", "in_progress")
	release()
	(<-first).Want(t, "status", "succeeded")
	s.call(bot(""), "till_refund", `"thing":%q`, strings.ToUpper(id)).Want(t, "error.code", "duplicate_suspected")
	s.wantChanges(1)
}

func TestALockIgnoresCaseSpaceAccentsAndUnicodeForm(t *testing.T) {
	s := newTill(t)
	s.loseReplies()
	s.call(bot(""), "till_set", `"thing":"Caf\u00e9"`).Want(t, "error.code", "outcome_unknown")
	s.mend()
	for _, spelling := range []string{`CAF\u00c9`, ` caf\u00e9\t`, `cafe\u0301`, `\uff43af\u00e9`, `cafe`, `\u00e7a\u200bf\u00e8`} {
		s.call(bot(""), "till_set", `"thing":"%s"`, spelling).Want(t, "error.code", "busy")
	}
	s.call(bot(""), "till_set", `"thing":"cafes"`).Want(t, "status", "succeeded")
	s.wantChanges(2)

	// Records from when accents told locks apart hold this name alone.
	key, err := keyring.NewKey(strings.Repeat("s", 32))
	must(t, err)
	if _, export := s.chain(t); !strings.Contains(export, "lock:"+keyring.Ring{key}.Digest("lock", "till address:café")) {
		t.Error("the call does not hold its lock under the name with accents")
	}

	s.loseReplies()
	s.call(bot(""), "till_set", `"thing":"Röß"`).Want(t, "error.code", "outcome_unknown")
	s.mend()
	for _, spelling := range []string{"ross", "ros"} {
		s.call(bot(""), "till_set", `"thing":%q`, spelling).Want(t, "error.code", "busy")
	}
}

func TestASuspectedDuplicateSaysWhenALaterWriteHeldItsLock(t *testing.T) {
	s := newTill(t)
	set := func(thing string, cents int) rig.Answer {
		return s.call(bot(""), "till_set", `"thing":%q,"cents":%d`, thing, cents)
	}
	id := set("home", 1).Get("operation_id")
	set("work", 2).Want(t, "status", "succeeded")
	set("home", 1).Want(t, "error.code", "duplicate_suspected", "error.details.superseded", "", "error.details.result.change", "1")
	set("home", 2).Want(t, "status", "succeeded")
	got := set("home", 1).Want(t, "error.code", "duplicate_suspected", "error.details.superseded", "true", "error.details.result", "")
	if !strings.Contains(got.Text, "A later write held the same lock") {
		t.Errorf("got %s", got.Text)
	}
	s.call(bot(""), "till_set", `"thing":"home","cents":1,"repeat_of":%q`, id).Want(t, "result.change", "4")
}

func TestAReplayCopiesNothingAndALoopIsCounted(t *testing.T) {
	const size, loop = 200 << 10, 130
	s := newTill(t)
	for i := range loop + 1 {
		s.call(bot(""), "till_pay", `"thing":%q,%s`, strings.Repeat("x", size), retries[0]).Want(t, "deduplicated", fmt.Sprint(i > 0))
	}
	must(t, s.server.Close())
	if file, err := os.Stat(filepath.Join(s.Dir, "audit.db")); err != nil || file.Size() > 3*size {
		t.Errorf("the chain takes %d bytes, %v; want the arguments in it once", file.Size(), err)
	}
	records, _ := s.chain(t)
	var alone, counted int
	for _, r := range records {
		if r.Event == audit.Replayed && r.Count == 0 && len(r.Arguments) > size {
			alone++
		}
		counted += r.Count
	}
	if alone != 100 || counted != loop-100 {
		t.Errorf("%d replays have a record and %d are counted, want 100 and the rest", alone, counted)
	}
	s.wantChanges(1)
}

func TestAUUIDInAnotherCaseAfterADefaultChanged(t *testing.T) {
	const id = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
	s := newTill(t)
	s.edit("type: string, default: x", "type: string, format: uuid")
	s.loseReplies()
	s.call(bot(""), "till_pay", `"thing":%q`, id).Want(t, "error.code", "outcome_unknown")
	s.mend()
	s.edit("default: 100", "default: 200")
	s.call(bot(""), "till_pay", `"thing":%q`, strings.ToUpper(id)).Want(t, "error.code", "outcome_unknown")
}

func TestARetryWithADroppedArgumentIsNotToldToMendIt(t *testing.T) {
	s := newTill(t)
	const note = "          note: {type: string, optional: true}\n"
	s.edit("          cents:", note+"          cents:")
	s.loseReplies()
	s.call(bot(""), "till_pay", `"note":"hi"`).Want(t, "error.code", "outcome_unknown")
	s.mend()
	s.edit(note, "")
	s.call(bot(""), "till_pay", `"note":"hi"`).Want(t, "error.code", "outcome_unknown")
	s.call(bot(""), "till_pay", `"note":"other"`).Want(t, "error.code", "invalid_arguments")
}

func TestARetryAfterATighterRuleIsNotToldThatNothingHappened(t *testing.T) {
	s := newTill(t)
	s.loseReplies()
	s.call(bot(""), "till_pay", `"cents":500,"idempotency_key":"k"`).Want(t, "error.code", "outcome_unknown")
	s.mend()
	s.edit("type: integer, default: 100", "type: integer, default: 100, maximum: 250")
	s.call(bot(""), "till_pay", `"cents":500,"idempotency_key":"k"`).Want(t, "error.code", "outcome_unknown")
}

func TestArgumentsThatCannotBeParsedAreNoRetryOfACallWithoutThem(t *testing.T) {
	s := newTill(t)
	s.call(bot(""), "till_pay", "").Want(t, "status", "succeeded")
	for _, members := range []string{`"cents":1,"cents":2`, `"cents":1e99999`, `"thing":` + strings.Repeat("[", 99) + strings.Repeat("]", 99)} {
		s.call(bot(""), "till_pay", "%s", members).Want(t, "error.code", "invalid_arguments")
	}
}
