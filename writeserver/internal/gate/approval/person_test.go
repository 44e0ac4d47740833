package approval

import (
	"testing"

	"github.com/postern-mcp/postern/tool"
)

func TestCompare(t *testing.T) {
	const here, there = "https://here.example", "https://there.example"
	login := func(issuer, subject, email, verified string) tool.Caller {
		c := tool.Caller{Issuer: issuer, Subject: subject, Email: email}
		if verified != "" {
			c.Claims = []byte(`{"email_verified":` + verified + `}`)
		}
		return c
	}
	one := login(here, "1", "one@example.com", "true")
	pairwise := func(email string) tool.Caller {
		return tool.Caller{Issuer: here, Subject: "2", Email: email, Claims: []byte(`{"email_verified":true,"` + Pairwise + `":true}`)}
	}
	for name, c := range map[string]struct {
		a, b tool.Caller
		want sameness
	}{
		"one subject":                         {one, login(here, "1", "", ""), same},
		"one subject with a new email":        {one, login(here, "1", "two@example.com", "true"), same},
		"one email under two subjects":        {one, login(here, "2", "one@example.com", "true"), same},
		"one email at two providers":          {one, login(there, "2", "ONE@Example.com", `"true"`), maybeSame},
		"one email in another case":           {one, login(here, "2", "ONE@Example.com", `"true"`), same},
		"an email beside the verified one":    {one, login(here, "2", "one@example.com", `true,"email":"two@example.com"`), maybeSame},
		"a subject that is the other's email": {one, login(here, "One@example.com", "", ""), maybeSame},
		"a subject that is the other's uid":   {one, login(here, "clerk", "", `false,"uid":"1"`), maybeSame},
		"one email, not verified":             {one, login(here, "2", "one@example.com", "false"), maybeSame},
		"one email, not said to be verified":  {one, login(there, "2", "one@example.com", ""), maybeSame},
		"one email, in a claim alone":         {one, login(here, "2", "", `false,"email":"one@example.com"`), maybeSame},
		"one sub under two subjects":          {login(here, "1", "", `false,"sub":"s"`), login(here, "2", "", `false,"sub":"s"`), maybeSame},
		"two subjects":                        {one, login(here, "2", "", ""), different},
		"two subjects and no email":           {login(here, "1", "", "true"), login(here, "2", "", "true"), different},
		"subjects that differ in case":        {login(here, "a", "", ""), login(here, "A", "", ""), different},
		"two emails at two providers":         {one, login(there, "1", "two@example.com", "true"), incomparable},
		"one subject at two providers":        {one, login(there, "1", "", ""), incomparable},
		"another email, not verified":         {pairwise("one@example.com"), login(here, "1", "two@example.com", `"false"`), incomparable},
		"no email, said to be verified":       {pairwise("one@example.com"), login(here, "1", "", "true"), incomparable},
		"pairwise, and no email to go by":     {login(here, "1", "", ""), pairwise("one@example.com"), incomparable},
		"pairwise, and a program":             {tool.Caller{Issuer: here, Subject: "bot", Client: "bot", Claims: []byte(`{"sub":"bot"}`)}, pairwise(""), different},
		"pairwise, with two emails":           {one, pairwise("two@example.com"), different},
		"pairwise, with one email":            {one, pairwise("one@example.com"), same},
		"claims that cannot be read":          {pairwise("one@example.com"), login(here, "1", "two@example.com", "true,"), incomparable},
	} {
		if got, back := compare(c.a, c.b), compare(c.b, c.a); got != c.want || back != c.want {
			t.Errorf("%s: got %d, and %d the other way round, want %d", name, got, back, c.want)
		}
	}
}
