# A thin front for CMake. `make demo` and `make test` install any packages that they miss.
BUILD ?= build
CMAKE_FLAGS ?=
BIN = $(BUILD)/bin

.PHONY: all everything demo test test-threads test-python lint compare gpu-bundle clean

all:
	@sh tools/install-packages.sh build
	cmake -S . -B $(BUILD) -G Ninja -DGNN_TESTS=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD)

everything:
	@sh tools/install-packages.sh test
	cmake -S . -B $(BUILD) -G Ninja -DGNN_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD)

demo: all
	$(BIN)/gnn-bench generate --preset demo --store $(BUILD)/demo/store --force
	$(BIN)/gnn-train $(BUILD)/demo/store --out $(BUILD)/demo/run --force --epochs 8

# More jobs than cores, since many tests wait for fsync or for a timeout.
test: everything
	ctest --test-dir $(BUILD) --output-on-failure -j $$(($$(nproc) + 2)) -LE downloads

# The tests in which threads share the most, under ThreadSanitizer.
test-threads:
	$(MAKE) everything BUILD=$(BUILD)-threads CMAKE_FLAGS="$(CMAKE_FLAGS) -DGNN_SANITIZE_THREADS=ON"
	ctest --test-dir $(BUILD)-threads --output-on-failure -j $$(nproc) -R '^(loader$$|pipeline|ranks_|several_devices|store_ledger$$|temporal_budget)'

# The tests that download: of the wheel, and those that need PyTorch Geometric. That comes from conda-forge, unless
# PYG_PYTHON names a Python with it.
PYG_PYTHON ?= $$(python3 -B bench/harness.py --envs $(BUILD)/peers --work $(BUILD)/compare)
test-python:
	python=$(PYG_PYTHON) && $(MAKE) everything CMAKE_FLAGS="$(CMAKE_FLAGS) -DGNN_PYG_PYTHON=$$python"
	ctest --test-dir $(BUILD) --output-on-failure -j $$(nproc) --no-tests=error -L downloads

lint: everything
	@sh tools/install-packages.sh lint
	sh tools/lint.sh $(BUILD)

compare: all
	python3 bench/compare.py --bin $(BIN)

gpu-bundle: everything
	tools/gpu-bundle/pack.sh $(BUILD)

clean:
	rm -rf $(BUILD)
