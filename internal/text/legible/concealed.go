package legible

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	zeroWidthSpace, nonJoiner, joiner = 0x200B, 0x200C, 0x200D
	textStyle, emojiStyle, keycap     = 0xFE0E, 0xFE0F, 0x20E3
	blackFlag                         = 0x1F3F4
)

var (
	// taggedFlags are England's, Scotland's and Wales's. Any other run of tags can spell a sentence.
	taggedFlags = []string{
		"\U0001F3F4\U000E0067\U000E0062\U000E0065\U000E006E\U000E0067\U000E007F",
		"\U0001F3F4\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F",
		"\U0001F3F4\U000E0067\U000E0062\U000E0077\U000E006C\U000E0073\U000E007F",
	}
	directionMarks = []rune{0x200E, 0x200F, 0x061C}
	unspaced       = []*unicode.RangeTable{unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan}
	neverJoined    = []*unicode.RangeTable{
		unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Common,
	}
)

// Concealed returns the offset of the first character that a model would read and
// a person would not see, or -1. It is more lenient than Hides: white space
// passes, and so does an invisible character where a script or an emoji needs one.
func Concealed(text string) int {
	hasRightToLeft := strings.ContainsFunc(text, func(r rune) bool {
		return r >= utf8.RuneSelf && unicode.IsLetter(r) && startsRightToLeft(string(r))
	})
	before, flagEnd := ' ', 0
	for i, r := range text {
		if r == blackFlag {
			if at := slices.IndexFunc(taggedFlags, func(flag string) bool { return strings.HasPrefix(text[i:], flag) }); at >= 0 {
				flagEnd = i + len(taggedFlags[at])
			}
		}
		if i >= flagEnd && !shows(r) {
			after, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
			marksDirection := hasRightToLeft && slices.Contains(directionMarks, r) && shows(before)
			if !marksDirection && !belongs(before, r, after) {
				return i
			}
		}
		before = r
	}
	return -1
}

func shows(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '\n' || r == '\t' || unicode.IsPrint(r)
	}
	// Unicode adds emoji and ideographs faster than Go's tables follow.
	isIdeograph := r >= 0x20000 && r <= 0x3FFFD
	return !isInvisible(r) || isEmoji(r) || isIdeograph || r == utf8.RuneError ||
		unicode.In(r, unicode.Zs, unicode.Prepended_Concatenation_Mark)
}

// belongs reports whether an invisible character has work to do between its neighbours.
func belongs(before, r, after rune) bool {
	switch {
	case r == '\r':
		return after == '\n'
	case r == joiner && (isEmoji(before) || before == emojiStyle):
		return isEmoji(after)
	case !shows(before):
		return false
	case r == joiner, r == nonJoiner:
		return joins(before) || joins(after)
	case r == zeroWidthSpace:
		return unicode.In(before, unspaced...) || unicode.In(after, unspaced...)
	case r == textStyle, r == emojiStyle:
		return isEmoji(before) || after == keycap
	case unicode.Is(unicode.Mongolian, r):
		return unicode.Is(unicode.Mongolian, before)
	default:
		return unicode.Is(unicode.Variation_Selector, r) && unicode.Is(unicode.Han, before)
	}
}

func joins(r rune) bool {
	return shows(r) && unicode.In(r, unicode.L, unicode.M) && !unicode.In(r, neverJoined...)
}

func isEmoji(r rune) bool {
	isSymbol := r >= utf8.RuneSelf && unicode.In(r, unicode.So, unicode.Sm) && !isInvisible(r)
	return isSymbol || (r >= 0x1F000 && r <= 0x1FAFF) || strings.ContainsRune("‼⁉ℹ〰〽", r)
}
