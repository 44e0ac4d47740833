package tool

// Dialog is what a host says of its user, beside a call's arguments. No model writes any of it.
type Dialog struct {
	// CanAsk is set if the host can put a question to its user.
	CanAsk bool
	// State came with the question that Answer is for. The host could have changed it.
	State  string
	Answer Answer
}

// Answer is what a user said to a question. It is empty if the host gave none that could be understood.
type Answer string

// The answers to a question.
const (
	Accept  Answer = "accept"
	Decline Answer = "decline"
	// Cancel is a question that was closed without a choice.
	Cancel Answer = "cancel"
)
