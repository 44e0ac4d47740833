package writeserver_test

import "testing"

func TestARetryOfAReplayIsShownNoMoreThanTheReplayWas(t *testing.T) {
	s := newTill(t)
	s.edit("${proof.id}", "anyone")
	proofOf := func(id string) string { return s.call(bot(""), "till_identify", `"thing":%q`, id).Get("result.proof") }
	ann, bob := proofOf("ann"), proofOf("bob")
	s.call(bot(""), "till_for_customer", `"proof":%q,%s`, ann, retries[0]).Want(t, "result.change", "3")
	for range 2 {
		s.call(bot(""), "till_for_customer", `"proof":%q,%s`, bob, retries[0]).Want(t, "deduplicated", "true", "result.change", "")
	}
	s.call(bot(""), "till_for_customer", `"proof":%q,%s`, ann, retries[0]).Want(t, "deduplicated", "true", "result.change", "3")
}

func TestAReplayThatReadsNoClaimGivesNoTenantAnothersWrite(t *testing.T) {
	s, a, b := newTill(t), bot(`"tenant":"a"`), bot(`"tenant":"b"`)
	s.call(a, "till_for_tenant", "%s", retries[0]).Want(t, "result.change", "1")
	s.edit("${caller.claims.tenant}", "any tenant")
	s.call(a, "till_for_tenant", "%s", retries[0]).Want(t, "deduplicated", "true")
	s.edit("any tenant", "${caller.claims.tenant}")
	s.call(b, "till_for_tenant", "%s", retries[0]).Want(t, "error.code", "key_conflict", "error.details.result", "")
}

// Until its first write, a server also knows each call as format 1 did, which was without claims.
func TestAServerThatHasJustStartedShowsNoResultToATokenWithoutTheClaim(t *testing.T) {
	s := newTill(t)
	s.call(bot(`"tenant":"a"`), "till_for_tenant", "").Want(t, "result.change", "1")
	must(t, s.server.Close())
	s.server = s.start(t)
	s.call(bot(""), "till_for_tenant", "").Want(t, "error.code", "duplicate_suspected", "error.details.result.change", "")
}
