package args

import (
	"testing"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func TestEveryKnownFormatIsAsserted(t *testing.T) {
	for _, format := range textFormats {
		declared := Declared{Name: "a", Schema: value.Object{{Name: "format", Value: value.String(format)}}}
		schema, problems := Compile([]Declared{declared}, Added{}, value.DefaultLimits())
		if len(problems) > 0 {
			t.Fatalf("%s: %v", format, problems)
		}
		if _, err := schema.Parse([]byte(`{"a":"%zz\\{("}`), &tool.Call{}); err == nil {
			t.Errorf("the format %s accepts nonsense", format)
		}
	}
}
