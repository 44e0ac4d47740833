package lint

import (
	"cmp"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

const (
	// leastOverlap is the share of their words that two tools have in common if they read alike.
	leastOverlap = 0.7
	// mostCompared bounds the work for one tool, however many others share its words.
	mostCompared = 64
)

// reading is a tool as a model that chooses one sees it.
type reading struct {
	tool *catalog.Tool
	// verb is the one that `does` starts with, if any.
	verb string
	// does, and all with the name and use_when, hold sorted stems.
	does, all []string
}

// checkAlike compares each of one server's tools with the earlier ones that share its rarest words.
func (r *Report) checkAlike(tools []*catalog.Tool) {
	earlier := map[string][]*reading{}
	for _, t := range tools {
		if t.Written.Keys.Get("not_for") != nil {
			continue
		}
		this := readingOf(t)
		if twin := this.twinAmong(earlier); twin != nil {
			of := t.Written
			if of.Waiver(rule.ReadsAlike) == nil {
				of = twin.Written
			}
			r.warn(of, rule.ReadsAlike, t.Written.Key, "add `not_for: <the other's case>; use "+twin.Name+".`, or make them one tool",
				"%s reads like %s and neither has a `not_for`, so a model may take either", t.Name, twin.Name)
		}
		for _, word := range this.all {
			earlier[word] = append(earlier[word], this)
		}
	}
}

func readingOf(t *catalog.Tool) *reading {
	does := t.Written.Keys.Get("does").RawText()
	this := &reading{tool: t, does: stemsOf(does), all: stemsOf(t.Written.Key.RawText() + " " + does + " " + t.Written.Keys.Get("use_when").RawText())}
	if words := wordsOf(does); len(words) > 0 {
		this.verb = verbs[words[0]]
	}
	return this
}

func stemsOf(text string) []string {
	words := meaningOf(text)
	for i, word := range words {
		words[i] = stem(cmp.Or(verbs[word], word))
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func (a *reading) twinAmong(earlier map[string][]*reading) *catalog.Tool {
	room := mostCompared
	rarestFirst := slices.SortedStableFunc(slices.Values(a.all), func(x, y string) int { return len(earlier[x]) - len(earlier[y]) })
	for _, word := range rarestFirst {
		for _, b := range slices.Backward(earlier[word]) {
			if room--; room < 0 {
				return nil
			}
			if a.isLike(b) {
				return b.tool
			}
		}
	}
	return nil
}

func (a *reading) isLike(b *reading) bool {
	if a.verb != "" && b.verb != "" && a.verb != b.verb {
		return false
	}
	shared := 0
	for _, word := range a.all {
		if _, found := slices.BinarySearch(b.all, word); found {
			shared++
		}
	}
	return slices.Equal(a.does, b.does) || float64(shared) >= leastOverlap*float64(len(a.all)+len(b.all)-shared)
}
