# Everyday targets. CMake does the building; scripts/packages.txt lists what each target installs.
BUILD ?= build

.PHONY: all run demo screenshot package test test-guest test-mpi test-kokkos test-tools test-prometheus \
	test-truth test-install test-macos test-hardware test-faults test-endurance fuzz lint format bench clean
.NOTPARALLEL:

all:
	@scripts/build $(BUILD)

# Only the program writes to standard output, so that `make run | ...` gets the table alone.
run:
	@scripts/packages install build run
	@scripts/build $(BUILD) --target ergtop_program >&2
	@exec $(BUILD)/ergtop --demo-if-no-gpu

demo:
	@scripts/packages install build run demo
	@scripts/build $(BUILD) --target ergtop_program example_kernels >&2
	@python3 -B scripts/demo.py $(BUILD)

screenshot:
	@scripts/packages install build run test
	@scripts/build $(BUILD) --target ergtop_program
	@python3 -B scripts/screenshot.py $(BUILD)/ergtop docs/live-view.svg

package:
	@scripts/packages install build run package
	@scripts/package $(BUILD)

test:
	@scripts/packages install build run test
	@scripts/build $(BUILD)
	@scripts/test $(TEST_OPTIONS) $(BUILD)

test-guest:
	@scripts/packages install build guest
	@scripts/build $(BUILD) --target ergtop_program
	@tests/guest/run $(BUILD)

# Installs nothing, as a GPU node may have no network.
test-hardware:
	@scripts/build $(BUILD) --target ergtop_program ergtop
	@python3 -B tests/hardware/run.py $(BUILD) $(CHECKS) $(if $(GPU),--gpu=$(GPU))

test-mpi:
	@scripts/packages install build run mpi
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop python3 -B tests/mpi/test_mpi.py

# Also NVTX, whose headers tests/nvidia/fetch-toolkit puts in ERGTOP_CUDA_DIR.
test-kokkos:
	@scripts/packages install build run kokkos
	@scripts/build $(BUILD) --target ergtop_program logging_tool
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program:tests/marks \
		python3 -B tests/marks/real/test_real.py

# With Debian's own Python, which has the packages.
test-tools:
	@scripts/packages install build run tools
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program \
		/usr/bin/python3 -B -m unittest discover --verbose --start-directory tests/tools

test-prometheus:
	@scripts/packages install build run prometheus
	@tests/prometheus/run $(BUILD)

test-install:
	@scripts/packages install build run package install
	@tests/install/run $(BUILD)

# Builds for macOS on Linux, with conda-forge's zig.
test-macos:
	@scripts/packages install build run macos
	@tests/macos/run $(BUILD)

test-faults:
	@scripts/packages install build run faults
	@tests/faults/run $(BUILD) $(MACHINES)

test-truth:
	@scripts/packages install build run test
	@scripts/build $(BUILD) --target test_truth
	@ERGTOP_TRIALS=20000 $(BUILD)/tests/test_truth

test-endurance:
	@scripts/packages install build run test
	@scripts/build $(BUILD) --target ergtop_program month
	@ERGTOP=$(abspath $(BUILD))/ergtop ERGTOP_KILLS=200 PYTHONPATH=tests/program \
		python3 -B -m unittest --verbose test_starved.KillTest
	@$(BUILD)/tests/endurance/month 30 60 $(or $(MACHINES),arc)

fuzz:
	@scripts/packages install build run fuzz
	@tests/fuzz/run $(BUILD) $(TARGETS)

lint:
	@scripts/packages install build run test lint
	@scripts/lint $(BUILD)

format:
	@scripts/packages install format
	@scripts/sources c | xargs clang-format -i

bench:
	@scripts/packages install build run bench
	@scripts/build $(BUILD) --target ergtop_bench
	@python3 bench/bench.py $(BUILD) $(PARTS)

clean:
	rm -rf $(BUILD)
