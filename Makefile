# Written for GNU make 3.81, as macOS has it.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# As in the image and the archives, so that all builds share one cache.
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

TOOLS := $(or $(WEIR_TOOLS_DIR),.tools)
LDFLAGS = -X main.version=$(VERSION)

.PHONY: help run test race engines trino image demo bench soak build generate lint check static dist clean stores
# Targets share the tool folders, and benchmarks need the machine to themselves.
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

run: stores build ## Start the stores, a server and a compactor, with data in .weir
	bin/weir dev --dir .weir

# These suites kill stores, flood memory, or build the last release.
SLOW_SUITES := /internal/test/(compat|contain|deploy|faults|s3)$$
# go test starts packages in the order given. With the longest first, none is left to run alone at the end.
LONG_SUITES := ./internal/test/e2e ./internal/test/readers ./internal/test/doctest ./internal/service/publish/deltalog ./internal/test/uitest
# Without the suites that measure memory, the linker and the servers may collect garbage rarely.
# Tests on real stores often wait, so there is room for more packages than cores.
PACKAGES_AT_ONCE = $$(($$(getconf _NPROCESSORS_ONLN) + 2))

test: stores ## Run the tests against real stores; WEIR_TEST_ALL=1 adds the slow suites
	@.ci/tools --optional readers $(if $(WEIR_TEST_ALL),proxy helm prometheus seaweed pooler fuzzer)
	@[ "$$WEIR_TEST_TRINO" = 1 ] || echo "Skipping the tests with Trino, which takes 1.4 GB to install: make trino runs them."
	@[ -n "$(WEIR_TEST_ALL)" ] || echo "Skipping the slow suites: WEIR_TEST_ALL=1 make test runs them too."
	$(if $(WEIR_TEST_ALL),,GOGC=400) go test -vet=off -timeout 20m $(if $(WEIR_TEST_ALL),./...,-p $(PACKAGES_AT_ONCE) $(LONG_SUITES) $$(go list ./... | grep -Ev '$(SLOW_SUITES)'))

race: stores ## Run the race detector on the commit path and on a server under load; needs a C compiler
	CGO_ENABLED=1 go test -race -vet=off ./batching/... ./internal/replica/... ./internal/support/...
	CGO_ENABLED=1 go test -race -vet=off ./internal/test/e2e -run '^TestManyWritersNeverConflict$$'

engines: stores ## Run the tests with Spark, Flink, Kafka Connect, Debezium, DuckDB, ClickHouse and syslog-ng; needs Java 17, Maven and apt
	@.ci/tools readers spark sql java pycatalog proxy shipper
	WEIR_TEST_ENGINES=1 go test -vet=off -timeout 20m ./internal/test/engines
	WEIR_TEST_ENGINES=1 go test -vet=off ./internal/test/uitest -run Snippets
	go test -vet=off ./internal/test/readers ./internal/service/publish/deltalog -run 'PyIceberg|Polars|Vacuum'

trino: stores ## Run the tests that use Trino
	@.ci/tools readers trino
	WEIR_TEST_TRINO=1 go test ./internal/test/readers -run Trino

image: stores ## Build the image on stand-ins for its bases and run Weir in it, as root on Linux
	@.ci/tools readers image
	WEIR_TEST_IMAGE=1 go test ./internal/test/deploy -run Image

demo: stores ## Commit from many writers and watch compaction keep up
	go run ./cmd/weirbench demo

bench: stores ## Run the benchmarks
	@.ci/tools --optional readers duckdb peers java
	go run ./cmd/weirbench all

soak: stores ## Run the fault tests over 20 seeds; needs a C compiler
	@.ci/tools --optional readers proxy
	WEIR_SOAK_SEEDS=$(or $(WEIR_SOAK_SEEDS),20) go test ./internal/test/faults -run Soak -v -timeout 2h

build: ## Build bin/weir
	go build -ldflags '$(LDFLAGS)' -o bin/weir ./cmd/weir

generate: ## Generate the api package from openapi.yaml
	go generate ./...

# golangci-lint's cache holds paths, so one that checkouts share can give findings in a checkout that is gone.
lint: ## Check format, lint rules and import boundaries
	@.ci/tools lint
	'$(TOOLS)/lint/bin/ruff' check --no-cache --config .ci/ruff.toml .
	'$(TOOLS)/lint/bin/ruff' format --no-cache --config .ci/ruff.toml --check .
	'$(TOOLS)/lint/bin/mypy' --config-file .ci/mypy.ini
	GOLANGCI_LINT_CACHE='$(CURDIR)/.tools/lint-cache' '$(TOOLS)/lint/bin/golangci-lint' run ./...

check: static test ## Lint, vet, check go.mod and generated code, and test

static: lint
	go vet ./...
	go mod tidy -diff
	.ci/generated

dist: ## Build release archives into dist
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=weir_$(VERSION)_$${os}_$$arch; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch \
			go build -ldflags '-s -w $(LDFLAGS)' -o "dist/$$name/weir" ./cmd/weir; \
		cp -R README.md LICENSE docs "dist/$$name"; \
		COPYFILE_DISABLE=1 tar -czf "dist/$$name.tar.gz" -C dist "$$name"; \
		rm -r "dist/$$name"; \
	done

clean: ## Remove bin and dist; the data in .weir and the programs in .tools stay
	rm -rf bin dist

stores:
	@.ci/tools stores
