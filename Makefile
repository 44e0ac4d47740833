export CGO_ENABLED := 0

.PHONY: build test lint

# Builds the commands into bin/.
build:
	go build -o bin/ ./cmd/...

# Installs what the tests need, runs them all, and says what it left out.
test:
	@scripts/install test
	@scripts/test

# Runs gofmt, go vet, golangci-lint and the TypeScript checker.
lint:
	@scripts/install lint
	@scripts/lint
