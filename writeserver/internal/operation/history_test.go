package operation_test

import (
	"testing"
	"time"
)

func TestALaterSuccessWithAShorterWindowDoesNotEndAnEarlierOne(t *testing.T) {
	for _, name := range []string{"a repeat", "another tenant's"} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				r, c := s.start("a", nil), call{thing: "x", tenant: "one"}
				first := r.want(c, "succeeded")
				c.window = time.Second
				later := c
				if name == "a repeat" {
					later.repeatOf = first.id
				} else {
					later.tenant = "other"
				}
				r.want(later, "succeeded")
				time.Sleep(window - time.Second)
				r.want(c, "duplicate_suspected")
				time.Sleep(time.Second)
				r.want(c, "succeeded")
			})
		})
	}
}

func TestEachTenantsRepeatOfOneOperationIsReplayed(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", nil)
		first := r.want(call{thing: "x"}, "succeeded")
		for _, kind := range []string{"succeeded", "deduplicated"} {
			r.want(call{thing: "x", tenant: "one", repeatOf: first.id}, kind)
			r.want(call{thing: "x", tenant: "other", repeatOf: first.id}, kind)
		}
	})
}
