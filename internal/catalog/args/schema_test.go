package args

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
)

func TestCatalogSchemaHasJustTheKeywords(t *testing.T) {
	text, err := os.ReadFile("../postern.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	type choices struct{ Enum []string }
	var schema struct {
		Definitions struct {
			Argument struct {
				Properties map[string]struct {
					choices
					AnyOf []choices
				}
			}
		}
	}
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	described := schema.Definitions.Argument.Properties
	for what, lists := range map[string][2][]string{
		"keywords": {slices.Collect(maps.Keys(described)), slices.AppendSeq(slices.Clone(declarationKeys), maps.Keys(keywords))},
		"formats":  {described["format"].Enum, slices.Clone(formats)},
		"types":    {described["type"].AnyOf[0].Enum, slices.Collect(maps.Keys(kindsOfType))},
	} {
		slices.Sort(lists[0])
		if slices.Sort(lists[1]); !slices.Equal(lists[0], lists[1]) {
			t.Errorf("postern.schema.json has the %s\n%v, want\n%v", what, lists[0], lists[1])
		}
	}
}
