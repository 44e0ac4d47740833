export CGO_ENABLED := 0

.PHONY: build test test-newest soak bench lint release-check

# Builds the commands into bin/.
build:
	go build -o bin/ ./cmd/...

# Installs what the tests need, runs them all, and says what it left out.
test:
	@scripts/install test
	@scripts/test

# Runs them on PostgreSQL 18 and MySQL 9, from conda-forge.
# For fewer: make test-newest PACKAGES="./internal/backend/sql/... ./internal/chain"
test-newest:
	@scripts/install test
	@scripts/install newest
	@scripts/test-newest $(PACKAGES)

# Runs ten minutes of mixed calls, many failovers and 250,000 calls under random faults, side by side.
# For fewer: make soak SOAK="-skip Steady -failovers 2 -calls 2000"
soak:
	@scripts/install test
	@bash -c 'source scripts/env.sh && POSTERN_REQUIRE_ALL=1 go -C e2e test -tags soak -count=1 -parallel=5 -timeout=90m -v ./soak $(SOAK)'

# Measures Postern beside MCP Toolbox for some minutes, and prints the tables of docs/performance.md.
# For less: make bench BENCH="-cases row,write -rounds 3 -seconds 1"
bench:
	@scripts/install bench
	@scripts/bench $(BENCH)

# Runs gofmt, go vet, golangci-lint and the TypeScript checker.
lint:
	@scripts/install lint
	@scripts/lint

# Builds the archives and the images, and runs what is in them. It publishes nothing.
# For fewer platforms: make release-check PLATFORMS=linux/amd64
release-check:
	@scripts/release-check
