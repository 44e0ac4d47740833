package secret

const places, groups = 4, 4

// starts rules out, by the shift-and method, most of the offsets at which no
// secret begins. It has a bit for each of the first places of each group of secrets.
type starts struct {
	byByte [256]uint16
	// anyByte has the places past a secret's end, or after a byte that may be escaped.
	anyByte uint16
}

func (s *starts) add(secret string, number int) {
	known := true
	for place := range places {
		bit := uint16(1) << (place*groups + number%groups)
		if !known || place >= len(secret) {
			s.anyByte |= bit
			continue
		}
		s.byByte[secret[place]] |= bit
		if known = !escapable(rune(secret[place])); !known {
			s.byByte['\\'] |= bit
			s.byByte['%'] |= bit
			s.byByte['+'] |= bit
		}
	}
}

// nextStart returns the first offset from at on where a secret may begin, or the text's length.
func nextStart[T string | []byte](s *starts, text T, at int) int {
	const firstPlace, last = 1<<groups - 1, places - 1
	var alive uint16
	for ; at < len(text)+last; at++ {
		fits := s.anyByte
		if at < len(text) {
			fits |= s.byByte[text[at]]
		}
		if alive = (alive<<groups | firstPlace) & fits; alive>>(last*groups) != 0 {
			return at - last
		}
	}
	return len(text)
}
