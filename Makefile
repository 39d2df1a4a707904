# Everyday targets. CMake does the building.
BUILD ?= build

# The packages that each target installs: Homebrew's on a Mac, and Debian's or Ubuntu's elsewhere.
ifeq ($(shell uname -s),Darwin)
for_run := cmake ncurses jansson yajl libevent
for_test := $(for_run) cmocka python3
for_package := $(for_run) scdoc
else
for_run := gcc libc6-dev cmake libncurses-dev libjansson-dev libyajl-dev zlib1g-dev libevent-dev \
	libcurl4-openssl-dev libsqlite3-dev libjs-dygraphs pci.ids libdrm-common
for_demo := python3
for_test := $(for_run) libcmocka-dev python3 tmux binutils g++ locales libdrm-dev util-linux \
	libcap2-bin mount jq
for_package := $(for_run) scdoc dpkg-dev file
for_guest := $(for_run) python3 libdrm-dev qemu-system-x86 xz-utils libelf1
for_mpi := $(for_run) python3 openmpi-bin mpich
for_slurm := $(for_run) python3 util-linux slurm-wlm
for_kokkos := $(for_run) python3 g++ libtrilinos-kokkos-dev
for_torch := $(for_run) python3
for_tools := $(for_run) r-cran-jsonlite r-cran-processx python3-pandas jq chromium chromium-driver \
	python3-selenium poppler-utils
for_prometheus := $(for_run) python3 tmux prometheus systemd
for_ssh := $(for_run) python3 tmux openssh-client openssh-server
for_install := $(for_package) git lintian pkgconf man-db ccache python3-pip python3-venv \
	python3-setuptools python3-wheel
for_arm64 := cmake gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
for_macos := $(for_run) python3 libcmocka-dev clang-tidy
for_faults := $(for_run) util-linux
for_fuzz := $(for_run) util-linux clang libclang-rt-14-dev
for_format := git clang-format
for_lint := $(for_test) $(for_format) clang-tidy shellcheck flake8 mypy eslint
for_bench := $(for_ssh) wrk prometheus
for_ci_build := ninja-build ccache lld $(for_test) $(for_package) $(for_fuzz)
for_ci := $(for_ci_build) $(for_lint) $(for_guest) $(for_mpi) $(for_slurm) $(for_kokkos) $(for_tools) \
	$(for_prometheus) $(for_ssh) $(for_install) $(for_macos) $(for_arm64) $(for_faults)
endif

# A target goes on without a package, as the build names what it then leaves out.
need = scripts/install-packages $(1) || echo "Going on without them." >&2

.PHONY: all run demo screenshot package test test-guest test-mpi test-kokkos test-tools test-prometheus \
	test-slurm test-torchrun test-trainers test-notebook test-ssh test-arm64 \
	test-torch test-truth test-install test-macos test-hardware test-faults test-endurance fuzz lint format bench \
	ci-build-packages ci-packages clean
.NOTPARALLEL:

all:
	@scripts/build $(BUILD)

# Only the program writes to standard output, so that `make run | ...` gets the table alone.
run:
	@$(call need,$(for_run))
	@scripts/build $(BUILD) --target ergtop_program >&2
	@exec $(BUILD)/ergtop --demo-if-no-gpu

demo:
	@$(call need,$(for_run) $(for_demo))
	@scripts/build $(BUILD) --target ergtop_program example_kernels >&2
	@python3 -B scripts/demo.py $(BUILD)

screenshot:
	@$(call need,$(for_test))
	@scripts/build $(BUILD) --target ergtop_program
	@python3 -B scripts/screenshot.py $(BUILD)/ergtop docs/live-view.svg

package:
	@$(call need,$(for_package))
	@scripts/package $(BUILD)

test:
	@$(call need,$(for_test))
	@scripts/build $(BUILD)
	@scripts/test $(BUILD)

test-guest:
	@$(call need,$(for_guest))
	@scripts/build $(BUILD) --target ergtop_program
	@tests/guest/run $(BUILD)

# Installs nothing, as a GPU node may have no network.
test-hardware:
	@scripts/build $(BUILD) --target ergtop_program ergtop
	@python3 -B tests/hardware/run.py $(BUILD) $(CHECKS) $(if $(GPU),--gpu=$(GPU))

test-mpi:
	@$(call need,$(for_mpi))
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop python3 -B tests/mpi/test_mpi.py

# As root, with a network and processes of its own.
test-slurm:
	@$(call need,$(for_slurm))
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program \
		unshare --net --uts --pid --kill-child --mount-proc python3 -B tests/slurm/test_slurm.py

# Also NVTX, whose headers tests/nvidia/fetch-toolkit puts in ERGTOP_CUDA_DIR.
test-kokkos:
	@$(call need,$(for_kokkos))
	@scripts/build $(BUILD) --target ergtop_program logging_tool
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program:tests/marks \
		python3 -B tests/marks/real/test_real.py

# With conda-forge's packages, unless TORCH_PYTHON names a Python that has them.
test-torch test-torchrun test-trainers test-notebook: test-%:
	@$(call need,$(for_torch))
	@scripts/build $(BUILD) --target installable
	@tests/torch/run $(BUILD) $* $(TORCH_PYTHON)

# With Debian's own Python, which has the packages.
test-tools:
	@$(call need,$(for_tools))
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program \
		/usr/bin/python3 -B -m unittest discover --verbose --start-directory tests/tools

test-prometheus:
	@$(call need,$(for_prometheus))
	@tests/prometheus/run $(BUILD)

test-ssh:
	@$(call need,$(for_ssh))
	@scripts/build $(BUILD) --target ergtop_program
	@ERGTOP=$(abspath $(BUILD))/ergtop PYTHONPATH=tests/program \
		python3 -B tests/ssh/test_ssh.py --verbose

test-install:
	@$(call need,$(for_install))
	@tests/install/run $(BUILD)

# Builds for macOS on Linux, with conda-forge's zig.
test-macos:
	@$(call need,$(for_macos))
	@tests/macos/run $(BUILD)

# SUITES=all adds those that are slow under emulation.
test-arm64:
	@$(call need,$(for_arm64))
	@tests/arm64/run $(BUILD) $(SUITES)

test-faults:
	@$(call need,$(for_faults))
	@scripts/build $(BUILD) --target fail_machines
	@scripts/build-sanitized $(BUILD)/asan address,undefined --target fail_machines fail_reading
	@tests/faults/run $(BUILD) $(BUILD)/asan $(MACHINES)

test-truth:
	@$(call need,$(for_test))
	@scripts/build $(BUILD)
	@ERGTOP_TRIALS=20000 $(BUILD)/tests/test_truth
	@for name in loops plug_in untidy accuracy; do \
		ERGTOP_SEEDS=20 $(BUILD)/tests/test_fit_$$name || exit; done
	@ERGTOP_TRIALS=2700 $(BUILD)/tests/test_region_truth

test-endurance:
	@$(call need,$(for_test))
	@scripts/build $(BUILD) --target ergtop_program month
	@ERGTOP=$(abspath $(BUILD))/ergtop ERGTOP_KILLS=200 PYTHONPATH=tests/program \
		python3 -B -m unittest --verbose test_starved.KillTest
	@$(BUILD)/tests/endurance/month 30 60 $(or $(MACHINES),arc)

fuzz:
	@$(call need,$(for_fuzz))
	@tests/fuzz/run $(BUILD) $(TARGETS)

lint:
	@$(call need,$(for_lint))
	@scripts/lint $(BUILD) $(ANALYZER_NODES)

format:
	@$(call need,$(for_format))
	@scripts/sources c | xargs clang-format -i

bench:
	@$(call need,$(for_bench))
	@scripts/build $(BUILD) --target ergtop_bench
	@python3 bench/bench.py $(BUILD) $(PARTS)

# CI compiles while it installs the rest.
ci-build-packages:
	@scripts/install-packages $(sort $(for_ci_build))

ci-packages:
	@scripts/install-packages $(sort $(for_ci))

clean:
	rm -rf $(BUILD)
