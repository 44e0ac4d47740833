package lint

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// messagesOf returns the texts with which a tool refuses a call.
func messagesOf(t *catalog.Tool) []*yamldoc.Node {
	var messages []*yamldoc.Node
	for _, step := range t.AllSteps() {
		messages = append(messages, step.Written().Get("if_none"), step.Written().Get("message"))
	}
	for _, item := range slices.Concat(t.Written.Keys.Get("errors").Items(), t.Written.Keys.Get("allow").Items()) {
		messages = append(messages, item.Get("message"), item.Get("else"))
	}
	return slices.DeleteFunc(messages, func(n *yamldoc.Node) bool { return n == nil })
}

func (r *Report) checkMessages(t *catalog.Tool, known *names) {
	for _, n := range messagesOf(t) {
		text := expression.ReplaceAllString(n.RawText(), "0")
		if isEnglish(text) && !advises(text) && !known.tools.hasAny(identifier.FindAllString(text, -1)) {
			r.warn(t.Written, rule.NoNextStep, n, "add what to do: the tool to call, the argument to change, or what to tell the user",
				"this message gives no next step, so a model tends to repeat the call or give up")
		}
	}
}

var (
	// foreignWords are common in other languages that can be written in ASCII.
	foreignWords = setOf(`der das den ein eine ist nicht kein keine bitte el la los las una es existe por le les une est pas aucun aucune
		il di che nessun het een niet geen nao um uma inte ikke nie tidak`)
	imperatives = setOf(`ask tell try retry use call check get give send pass choose pick offer wait see look find search correct fix
		raise lower reduce narrow add remove leave stop contact confirm verify explain say suggest provide specify do don let make`)
	// hints advise from anywhere in a sentence.
	hints = setOf("please instead should must first try retry")
	// subjects start a sentence that only states something.
	subjects = setOf("0 a an the that this these those it its they there no nothing none not only we i you your sorry")

	sentenceEnd = regexp.MustCompile(`[.!?;]\s+`)
	clauseEnd   = regexp.MustCompile(`[,:—]|\s-\s|\b(so|or|and|then)\b`)
)

// isEnglish is false of a text that cannot be judged, such as one that is all ${…}.
func isEnglish(text string) bool {
	isForeign := func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) }
	return strings.ContainsFunc(text, unicode.IsLetter) && !strings.ContainsFunc(text, isForeign) && !foreignWords.hasAny(wordsOf(text))
}

// advises knows few verbs, so it takes any later sentence without a subject for an instruction.
func advises(text string) bool {
	for i, sentence := range sentenceEnd.Split(text, -1) {
		for j, clause := range clauseEnd.Split(sentence, -1) {
			words := wordsOf(clause)
			if len(words) > 0 && (imperatives[words[0]] || hints.hasAny(words) || (i > 0 && j == 0 && !subjects[words[0]])) {
				return true
			}
		}
	}
	return false
}
