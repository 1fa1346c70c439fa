# `make demo` and `make test` install the pinned tools that they need into .tools.
# Set LOCKSTEP_TOOLS to a folder of programs to use those instead.

CARGO ?= cargo

ifdef LOCKSTEP_TOOLS
INSTALL_TOOLS := @true
else
INSTALL_TOOLS := @.ci/install-tools
export LOCKSTEP_TOOLS := $(CURDIR)/.tools/env/bin
endif

# Most tests wait for servers, so more of them can run at once than a small machine has cores.
export RUST_TEST_THREADS ?= 4

SCRIPT := daemon/serve/src/http/dashboard/assets/live.js
TEST_SCRIPTS := daemon/testbed/scripts
export DENO_DIR := $(CURDIR)/.tools/deno
export DENO_NO_UPDATE_CHECK := 1

.PHONY: build demo test lint lint-scripts fuzz generate conformance merge-keys bench bench-kustomize bench-pages bench-memory chaos soak tools

build:
	$(CARGO) build --locked --release --package lockstep

demo:
	$(INSTALL_TOOLS) demo
	$(CARGO) build --locked --bin lockstep --bin demo
	@$(CARGO) run --locked --quiet --bin demo

test: tools
	$(CARGO) test --locked --no-fail-fast

lint: lint-scripts
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets --all-features -- -D warnings

lint-scripts: tools
	"$$LOCKSTEP_TOOLS/shellcheck" .ci/run .ci/install-tools .ci/install-browser daemon/fuzz/run daemon/fuzz/instrument
	"$$LOCKSTEP_TOOLS/actionlint" -shellcheck "$$LOCKSTEP_TOOLS/shellcheck"
	"$$LOCKSTEP_TOOLS/ruff" check --no-cache .ci
	"$$LOCKSTEP_TOOLS/ruff" format --no-cache --check .ci
	"$$LOCKSTEP_TOOLS/mypy" --strict --cache-dir=/dev/null .ci
	"$$LOCKSTEP_TOOLS/deno" lint --quiet $(SCRIPT)
	"$$LOCKSTEP_TOOLS/deno" check --quiet $(SCRIPT)
	cd $(TEST_SCRIPTS) && "$$LOCKSTEP_TOOLS/deno" lint --quiet && "$$LOCKSTEP_TOOLS/deno" check --quiet --frozen

fuzz: SECONDS := 60
fuzz: TARGETS := yaml kustomize versions inventory variables rewrite specs import addresses substitution files chart helm_release kubeconfig package \
  checks field_paths helm_output merge services old_names sealed shares
fuzz:
	CARGO="$(CARGO)" daemon/fuzz/run $(SECONDS) $(TARGETS)

generate:
	LOCKSTEP_GENERATE=1 $(CARGO) test --locked --workspace --test manual generated::

conformance: tools
	@test -n "$(CASES)" || { echo "usage: make conformance CASES=DIR" >&2; exit 2; }
	$(CARGO) build --locked --bins
	@$(CARGO) run --locked --quiet --bin conformance -- "$(CASES)"

merge-keys: TABLE := sources/render/src/kustomize/patch/merge_keys.json
merge-keys: tools
	$(CARGO) run --locked --quiet --bin merge-keys > $(TABLE).draft
	mv $(TABLE).draft $(TABLE)

bench: tools
	$(CARGO) build --locked --release --bin lockstep --bin bench
	@$(CARGO) run --locked --release --quiet --bin bench -- $(CASES)
	$(if $(CASES),,$(MAKE) bench-kustomize)

bench-kustomize: tools build
	$(CARGO) bench --locked --package lockstep-render --bench kustomize -- $(abspath target/release/lockstep)

bench-pages:
	$(CARGO) bench --locked --package lockstep-serve --bench pages

bench-memory:
	$(CARGO) test --locked --package lockstep-render --bench memory

SEED ?= 1
SEEDS ?= 20
KILLS ?= 10
RUNS ?= folder hub
chaos: tools
	$(CARGO) build --locked --bins
	@$(CARGO) run --locked --quiet --bin chaos -- "$(SEED)" "$(SEEDS)" "$(KILLS)" $(RUNS)

MINUTES ?= 20
soak: tools
	$(CARGO) build --locked --bins
	@$(CARGO) run --locked --quiet --bin soak -- "$(MINUTES)"

tools:
	$(INSTALL_TOOLS)
	@.ci/install-browser
	@cd $(TEST_SCRIPTS) && "$$LOCKSTEP_TOOLS/deno" install --quiet --frozen
