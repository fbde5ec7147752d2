# Each target sets up what it needs. The kernels are compiled in place, and again when they change.
#
#   make demo       train a model and print its score and time
#   make test       run the tests on both builds of the kernels
#   make lint       check style and types
#   make sanitize   run the tests under bounds checks, AddressSanitizer and UBSan, then those that
#                   use threads under ThreadSanitizer (Linux and GCC)
#   make fixtures   save the example models of the current file format again
#   make dist       build an sdist, and a wheel from it, in dist/
#   make bench      compare with other libraries; pass options as ARGS="--threads 1"
#   make clean      remove everything that these made

PYTHON ?= python3
VENV := .venv
BENCH_VENV := .venv-bench
BIN := $(VENV)/bin

KERNELS := ensembles/_kernels
CYTHON_SOURCES := $(wildcard $(KERNELS)/*.pyx $(KERNELS)/*.pxd)

# The first of these that is Python 3.12 or later, which the newest peers need.
BENCH_PYTHON ?= $(shell \
	for python in python3.12 $(PYTHON) python3.13 python3.14 \
			"$$(pyenv root 2>/dev/null)"/versions/3.*/bin/python; do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
			&& echo "$$python" && break; \
	done)

# Installing the project itself would compile it in a temporary folder, and the first change to a
# kernel would compile everything again. So pip gets only the requirements, with those of an extra.
define install
@$(1)/bin/python -c 'import sys, tomllib; \
	file = tomllib.load(open("pyproject.toml", "rb")); project = file["project"]; \
	extra = project["optional-dependencies"].get("$(2)", []); \
	print(*file["build-system"]["requires"], *project["dependencies"], *extra, sep="\n")' \
	> $@.txt
$(1)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $@.txt
touch $@
endef

# Build the package with sanitizer $(1) in a folder of its own, and start pytest there with the
# runtime library $(2). The C++ library must be loaded first too, or its exceptions abort.
# Python leaves memory unfreed at exit, so leaks have tests of their own. The sanitizers report on
# the real standard error, and GCC's ThreadSanitizer needs addresses that are not randomised.
define sanitized
ENSEMBLES_SANITIZER=$(1) $(BIN)/python setup.py --quiet build \
	--build-base build/$(1) --build-lib build/$(1)/lib
cd build/$(1)/lib && setarch --addr-no-randomize env PYTHONPATH="$$PWD" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 \
	LD_PRELOAD="$$($(CC) -print-file-name=$(2)) $$($(CC) -print-file-name=libstdc++.so)" \
	$(abspath $(BIN))/python -m pytest -q --capture=sys
endef

# These run kernels on several threads, and leave out Polars, which crashes under ThreadSanitizer.
THREADED_TESTS := kernels test_threads.py estimators/test_same_bytes.py \
	estimators/test_properties.py meta/test_threads_and_builds.py explain/test_shap.py

.PHONY: demo test lint fixtures sanitize dist bench clean

demo: $(VENV)/compiled
	$(BIN)/python examples/demo.py

test: $(VENV)/dev $(VENV)/compiled
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile
	ENSEMBLES_KERNELS=baseline $(BIN)/python -m pytest -q tests/kernels

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON_SOURCES)
	$(BIN)/mypy

sanitize: $(VENV)/dev build/configured
	$(call sanitized,address,libasan.so) $(CURDIR)/tests --ignore $(CURDIR)/tests/scale/test_dask.py
	$(call sanitized,thread,libtsan.so) $(THREADED_TESTS:%=$(CURDIR)/tests/%) -k "not fork"

fixtures: $(VENV)/dev $(VENV)/compiled
	$(BIN)/python tests/files/examples.py

dist: $(VENV)/dev
	rm -rf dist *.egg-info
	$(BIN)/python -m build

bench: $(BENCH_VENV)/compiled
	$(BENCH_VENV)/bin/python -m bench $(ARGS)

clean:
	rm -rf $(VENV) $(BENCH_VENV) build dist *.egg-info .*_cache
	find ensembles -name '*.so' -delete

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "ensembles needs Python 3.11 or later: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(BENCH_VENV)/pyvenv.cfg:
	@test -n "$(BENCH_PYTHON)" || { \
		echo "The benchmark needs Python 3.12 or later, and there is none on PATH or in pyenv." >&2; \
		echo "Install one, or name it: make bench BENCH_PYTHON=/path/to/python" >&2; exit 1; }
	"$(BENCH_PYTHON)" -m venv $(BENCH_VENV)

$(VENV)/installed: $(VENV)/pyvenv.cfg pyproject.toml
	$(call install,$(VENV))

$(VENV)/dev: $(VENV)/installed
	$(call install,$(VENV),dev)

$(BENCH_VENV)/installed: $(BENCH_VENV)/pyvenv.cfg pyproject.toml
	$(call install,$(BENCH_VENV),bench)

# setuptools does not notice new compiler flags or Cython directives.
build/configured: setup.py
	rm -rf build
	mkdir build
	touch $@

# The .pth file lets the environment import the checkout from any folder.
%/compiled: %/installed build/configured $(CYTHON_SOURCES) $(wildcard $(KERNELS)/*.h)
	@echo "Compiling the kernels; the first time takes a minute or two."
	$*/bin/python setup.py --quiet egg_info build_ext --inplace
	pwd > "$$($*/bin/python -c 'import site; print(site.getsitepackages()[0])')/ensembles.pth"
	touch $@
