package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
)

// A program keeps the environment that built it, and a scope's takes over 12 KiB.
// So one environment builds them all, and is shown a scope's records only meanwhile.
var (
	builderTurn sync.Mutex
	builderEnv  = sync.OnceValues(func() (*cel.Env, error) { return newEnv(nil) })
)

// newProgram takes an expression that checkedIn has checked.
func newProgram(checkedIn *cel.Env, checked *cel.Ast, text string) (cel.Program, error) {
	builder, err := builderEnv()
	if err != nil {
		return nil, err
	}
	builderTurn.Lock()
	defer builderTurn.Unlock()
	lent := builder.CELTypeProvider().(*recordProvider)
	lent.records = checkedIn.CELTypeProvider().(*recordProvider).records
	defer func() { lent.records = nil }()
	// One turn of a loop may be long, so each looks at the deadline.
	return builder.Program(checked, cel.InterruptCheckFrequency(1),
		cel.CustomDecoratorV2(exactCalls), cel.CustomDecoratorV2(exactLiterals(text, checked.NativeRep())))
}
