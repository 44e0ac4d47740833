// Package limits holds the bounds on what Postern takes in.
package limits

// Limits is the catalog's `limits` section.
type Limits struct {
	// RequestBytes bounds the body of an MCP request.
	RequestBytes int
	// ReplyBytes bounds what one step reads from a backend.
	ReplyBytes int
	// Nesting bounds the depth of JSON arrays and objects.
	Nesting int
	// NumberLength and Exponent bound a JSON number, since exact arithmetic
	// on 1e-9999999 takes minutes.
	NumberLength int
	Exponent     int
	// Tools bounds the size of a catalog.
	Tools int
}

// Default returns the limits of a catalog that sets none.
func Default() Limits {
	return Limits{
		RequestBytes: 1 << 20,
		ReplyBytes:   16 << 20,
		Nesting:      64,
		NumberLength: 64,
		Exponent:     308,
		Tools:        2000,
	}
}
