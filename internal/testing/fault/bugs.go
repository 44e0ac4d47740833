package fault

// Bug is a deliberate mistake in the write path.
type Bug string

const (
	// NoChainCheck admits every intent, so that only Redis keeps duplicates apart.
	NoChainCheck Bug = "no-chain-check"
	// EffectBeforeIntent puts off the intent until the effect is over.
	EffectBeforeIntent Bug = "effect-before-intent"
)
