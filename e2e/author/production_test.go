package author

import "testing"

// The steps that need a cluster are run by ../kubernetes/deploy_test.go.
func TestProductionGuide(t *testing.T) {
	t.Parallel()
	w := startWalk(t, "production.md")
	w.finish()
	w.do("postern check -c prod/catalog/postern.yaml")
	w.do("grep -F registry.example.com/platform prod/site.yaml")
}
