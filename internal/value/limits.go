package value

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
	// Calls bounds the requests that one server has in flight.
	Calls           int
	CallsPerCaller  int
	CallsPerService int
	// HeldBytes bounds the memory that large calls in flight take together.
	HeldBytes int
}

// DefaultLimits returns the limits of a catalog that sets none.
func DefaultLimits() Limits {
	return Limits{
		RequestBytes: 1 << 20,
		ReplyBytes:   16 << 20,
		Nesting:      64,
		NumberLength: 64,
		Exponent:     308,
		Tools:        2000,

		Calls:           512,
		CallsPerCaller:  64,
		CallsPerService: 128,
		HeldBytes:       192 << 20,
	}
}
