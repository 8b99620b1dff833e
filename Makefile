# `make`, `make test` and `make chaos` need only Go. The benchmark, the linters and
# the heavy suites install their peers from conda-forge into .tools, with micromamba.

# Pebble keeps its memory in another place under cgo, so tests and releases use one mode.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/env/bin:$(CURDIR)/.tools/redis/bin:$(PATH)

CONDA ?= micromamba
REDIS := redis-server=8.8.0
TOOLS := $(REDIS) redis-py=7.4 python=3.12 golangci-lint=2.12
TOOLS += kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4.2 etcd=3.4 docker-compose=5.5
# Tests that need peers, root or time, and their packages.
HEAVY_FILES = $(shell git grep -l --untracked '^//go:build.* heavy' -- '*_test.go')
HEAVY_TESTS = $(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(HEAVY_FILES) | paste -sd '|' -)
HEAVY = $(sort $(addprefix ./,$(patsubst %/,%,$(dir $(HEAVY_FILES)))))
FAULTS := ./jepsen/chaos ./jepsen/chaos/measure
# Its overload tests need the machine to themselves.
ALONE := ./jepsen/scenarios
TEST_HEAVY = @go test -tags heavy -count 1 -p 1 -timeout 60m -run '^($(HEAVY_TESTS))$$' $(TESTFLAGS)
# A count, since Go can mistake the end of a duration for a failure.
FUZZTIME ?= 30000x
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST_DIR ?= bin/dist
DIST_FLAGS ?= -trimpath

.PHONY: build test test-short test-full lane-faults lane-rest heavy-faults heavy-rest race fuzz lint bench scale chaos dist tools

build:
	go build -o bin/braid ./cmd/braid

test:
	go test ./...

# The quick tests, the linters, and a short case of each heavy suite. The scale tests
# write at full speed, which would stall the timed cases of the other lane.
test-short: ALONE += ./jepsen/bench/scale
test-short: tools
	$(MAKE) -k -j2 lane-faults lane-rest SIZE=-short ALONE='$(ALONE)'
	$(TEST_HEAVY) -short $(ALONE)

test-full: tools
	$(MAKE) -k -j2 lane-faults lane-rest fuzz
	$(TEST_HEAVY) $(ALONE)

# Neither lane fills two cores, so they run side by side.
lane-faults:
	$(MAKE) -k -j1 heavy-faults lint

lane-rest:
	$(MAKE) -k -j1 test heavy-rest

heavy-faults:
	$(TEST_HEAVY) $(SIZE) $(FAULTS)

heavy-rest:
	$(TEST_HEAVY) $(SIZE) $(filter-out $(FAULTS) $(ALONE),$(HEAVY))
	go run ./jepsen/bench --smoke

race:
	CGO_ENABLED=1 go test -race ./cluster/... ./engine/... ./fsm/... ./transport/...

fuzz:
	git grep --untracked -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file func; do \
		go test -run '^$$' -fuzz "^$${func#func }\$$" -fuzztime $(FUZZTIME) "./$$(dirname $$file)" || exit 1; \
	done

lint: tools
	go vet -tags heavy ./...
	go vet -tags faults ./cmd/...
	golangci-lint run ./...
	golangci-lint run --build-tags faults ./cmd/...

# Each of these passes ARGS on: make bench ARGS=--help
bench: .tools/redis/installed
	go run ./jepsen/bench $(ARGS)

scale:
	go run ./jepsen/bench/scale $(ARGS)

chaos:
	go run ./jepsen/chaos/cmd/chaos $(ARGS)

# One archive for each platform, and their checksums. deploy/.env would hold the secrets of Compose.
dist:
	rm -f $(DIST_DIR)/braid-*.tar.gz
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=braid-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch go build $(DIST_FLAGS) -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST_DIR)/$$name/braid ./cmd/braid; \
		cp -R README.md docs deploy $(DIST_DIR)/$$name; \
		tar -C $(DIST_DIR) --exclude .env -czf $(DIST_DIR)/$$name.tar.gz $$name; \
		rm -r $(DIST_DIR)/$$name; \
	done
	cd $(DIST_DIR) && shasum -a 256 braid-*.tar.gz >SHA256SUMS

tools: .tools/env/installed

.tools/env/installed: PACKAGES = $(TOOLS)
.tools/redis/installed: PACKAGES = $(REDIS)
.tools/%/installed: Makefile
	@command -v $(CONDA) >/dev/null || { echo "This target needs micromamba (or CONDA=mamba) to install: $(PACKAGES)"; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge $(PACKAGES)
	touch $@
