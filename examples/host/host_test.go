package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestHost(t *testing.T) {
	d := startDemo(t)
	d.askBeforeDrafts(t)
	for name, test := range map[string]func(*testing.T, *scene){
		"the check is forced until it passes":  testForcedCheck,
		"nothing runs before the check":        testUnforcedCheck,
		"reads overlap":                        testReadsOverlap,
		"writes run in order, under keys":      testWritesInOrder,
		"a failed write stops the later ones":  testFailedWrite,
		"a lost reply repeats nothing":         testLostReply,
		"a large refund is followed as a task": testRefund,
		"the user answers, not the model":      testConfirm,
		"a message cut short runs nothing":     testCutShort,
	} {
		t.Run(name, func(t *testing.T) { test(t, newScene(t, d)) })
	}
}

func check(pin string) string {
	return use("toolu_check", "verify_customer", `{"email": "payables@blueheron.example", "pin": "`+pin+`"}`)
}

// verify returns the proof.
func (s *scene) verify(t *testing.T) string {
	var result struct{ Proof string }
	if text := s.play(t, check("482916"))[0].Content[0].Text; json.Unmarshal([]byte(text), &result) != nil || result.Proof == "" {
		t.Fatalf("got %s, want a proof", text)
	}
	return result.Proof
}

// pay also sends a key of the model's own, which the host must replace.
func pay(id, invoice string, cents int) string {
	return use(id, "record_payment", fmt.Sprintf(`{"invoice_id": %q, "amount_cents": %d, "idempotency_key": "mine"}`, invoice, cents))
}

func (s *scene) wantPaid(t *testing.T, invoice string, cents int) {
	t.Helper()
	wantResults(t, s.play(t, use("toolu_paid", "get_invoice", `{"invoice_id": "`+invoice+`"}`)), expected{"toolu_paid", false, fmt.Sprintf(`"paid_cents":%d,`, cents)})
}

func (s *scene) wantChoices(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, r := range s.requests {
		got = append(got, strings.TrimSpace(r.ToolChoice.Type+" "+r.ToolChoice.Name))
	}
	wantList(t, got, want...)
}

func (s *scene) wantKeys(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, c := range s.calls {
		got = append(got, c.Arguments.Key)
	}
	wantList(t, got, want...)
}

func wantList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type expected struct {
	id      string
	isError bool
	text    string
}

func wantResults(t *testing.T, got []toolResult, want ...expected) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g toolResult, w expected) bool {
		return g.ID == w.id && g.IsError == w.isError && strings.Contains(g.Content[0].Text, w.text)
	}) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func testForcedCheck(t *testing.T, s *scene) {
	wantResults(t, s.play(t, check("000000")), expected{"toolu_check", true, "match no account"})
	s.wantChoices(t, "tool billing_verify_customer", "none")
	s.verify(t)
	s.wantChoices(t, "tool billing_verify_customer", "auto")
	s.wantPaid(t, "inv_1060", 0)
	s.wantChoices(t, "auto", "auto")
}

func testUnforcedCheck(t *testing.T, s *scene) {
	s.force = false
	wantResults(t, s.play(t, pay("toolu_early", "inv_1060", 1)), expected{"toolu_early", true, "verify the customer"})
	s.wantChoices(t, "auto", "none")
	s.wantKeys(t)
}

func testReadsOverlap(t *testing.T, s *scene) {
	s.verify(t)
	var arrived atomic.Int32
	all := make(chan struct{})
	s.around = func(_ call, forward func()) {
		if arrived.Add(1) == 3 {
			close(all)
		}
		select {
		case <-all:
		case <-time.After(30 * time.Second):
			t.Error("a read was in flight without the other two")
		}
		forward()
	}
	wantResults(t, s.play(t,
		use("toolu_a", "get_invoice", `{"invoice_id": "inv_1001"}`),
		use("toolu_b", "get_invoice", `{"invoice_id": "inv_9"}`),
		use("toolu_c", "find_customer", `{"name": "Heron"}`),
	), expected{"toolu_a", false, "inv_1001"}, expected{"toolu_b", true, "not_found"}, expected{"toolu_c", false, "cus_2"})
}

func testWritesInOrder(t *testing.T, s *scene) {
	s.verify(t)
	var inFlight atomic.Int32
	s.around = func(c call, forward func()) {
		if inFlight.Add(1) > 1 {
			t.Errorf("%s overlaps another write", c.Arguments.Key)
		}
		forward()
		inFlight.Add(-1)
	}
	got := s.play(t, pay("toolu_3", "inv_1059", 300), pay("toolu_1", "inv_1059", 20), pay("toolu_2", "inv_1059", 1))
	wantResults(t, got, expected{"toolu_3", false, "succeeded"}, expected{"toolu_1", false, "succeeded"}, expected{"toolu_2", false, "succeeded"})
	s.wantKeys(t, "toolu_3", "toolu_1", "toolu_2")
	for _, offered := range s.requests[0].Tools {
		if properties := offered.Schema.Properties; offered.Name == "billing_record_payment" && (properties[keyArgument] != nil || properties["invoice_id"] == nil) {
			t.Errorf("got the arguments %s, want the tool's own and no key", properties)
		}
	}
	s.wantPaid(t, "inv_1059", 321)
}

func testFailedWrite(t *testing.T, s *scene) {
	s.verify(t)
	got := s.play(t, pay("toolu_good", "inv_1058", 100), pay("toolu_bad", "inv_1058", 99999999), pay("toolu_later", "inv_1058", 5))
	wantResults(t, got, expected{"toolu_good", false, "succeeded"}, expected{"toolu_bad", true, "cents are due"}, expected{"toolu_later", true, "Not run"})
	s.wantKeys(t, "toolu_good", "toolu_bad")
	s.wantPaid(t, "inv_1058", 100)
}

func testLostReply(t *testing.T, s *scene) {
	s.verify(t)
	var lost atomic.Bool
	s.around = func(_ call, forward func()) {
		if forward(); !lost.Swap(true) {
			panic(http.ErrAbortHandler)
		}
	}
	wantResults(t, s.play(t, pay("toolu_lost", "inv_1057", 100)), expected{"toolu_lost", false, `"deduplicated":true`})
	s.wantKeys(t, "toolu_lost", "toolu_lost")
	s.wantPaid(t, "inv_1057", 100)
}

func testRefund(t *testing.T, s *scene) {
	proof := s.verify(t)
	var list struct {
		Items []struct {
			ID       int `json:"payment_id"`
			Refunded int `json:"refunded_cents"`
		}
	}
	text := s.play(t, use("toolu_list", "list_payments", `{"proof": "`+proof+`"}`))[0].Content[0].Text
	if json.Unmarshal([]byte(text), &list) != nil || len(list.Items) == 0 {
		t.Fatalf("got %s, want payments", text)
	}
	oldest := list.Items[len(list.Items)-1]
	refund := func(id string, cents int) string {
		return use(id, "refund_payment", fmt.Sprintf(`{"payment_id": %d, "amount_cents": %d, "reason": "Outage", "proof": %q}`, oldest.ID, cents, proof))
	}
	links := 0
	s.tools.tell = func(news string) {
		if link := regexp.MustCompile(`http://\S+/approvals/requests/\w+`).FindString(news); link != "" {
			links++
			approve(t, link)
		}
	}
	wantResults(t, s.play(t, refund("toolu_half", 6000), refund("toolu_rest", 6001)),
		expected{"toolu_half", false, "succeeded"}, expected{"toolu_rest", false, "succeeded"})
	if s.wantKeys(t, "toolu_half", "toolu_rest"); links != 1 {
		t.Errorf("the user got %d links, want one", links)
	}
	after := s.play(t, use("toolu_after", "list_payments", `{"proof": "`+proof+`"}`))
	wantResults(t, after, expected{"toolu_after", false, fmt.Sprintf(`"refunded_cents":%d}`, oldest.Refunded+12001)})
}

func testConfirm(t *testing.T, s *scene) {
	s.verify(t)
	draft := func(id string) string {
		return use(id, "draft_invoice", `{"customer_id": "cus_2", "description": "Advice", "amount_cents": 4200}`)
	}
	var questions []string
	s.tools.ask = func(question string) bool {
		questions = append(questions, question)
		return len(questions) > 1
	}
	wantResults(t, s.play(t, draft("toolu_no")), expected{"toolu_no", true, `"declined"`})

	// The reply to the yes is lost. Had the first draft been made, this would be a suspected duplicate.
	var sent atomic.Int32
	s.around = func(_ call, forward func()) {
		if forward(); sent.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	}
	wantResults(t, s.play(t, draft("toolu_yes")), expected{"toolu_yes", false, `"deduplicated":true`})
	if len(questions) != 2 || !strings.Contains(questions[1], "- amount_cents: 4200") {
		t.Errorf("the user was asked %q, want once for each draft", questions)
	}
	if told := fmt.Sprint(s.requests); strings.Contains(told, "cu1_") || strings.Contains(told, "- amount_cents") {
		t.Errorf("the model saw the question or its state: %s", told)
	}
}

func testCutShort(t *testing.T, s *scene) {
	s.verify(t)
	s.script, s.stopReason, s.calls = []string{pay("toolu_cut", "inv_1056", 1)}, "max_tokens", nil
	if err := s.answer(t.Context(), "Please help."); err == nil || !strings.Contains(err.Error(), "max_tokens") {
		t.Errorf("got %v, want an error that names max_tokens", err)
	}
	s.wantKeys(t)
}
