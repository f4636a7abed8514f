TESTS += tests/scripts/test_install.py tests/scripts/test_scripts.py tests/scripts/test_tree.py
EXTRA_DIST += tests/scripts/test_install.py tests/scripts/test_scripts.py tests/scripts/test_tree.py

EXTRA_DIST += tests/scripts/test_packages.py
.PHONY: check-brief check-packages

# Whether a build works at all: its exports, images and paths, and installing and using it.
brief_tests = tests/abi/test_docs.py tests/abi/test_images.py tests/abi/test_library.py \
	tests/abi/test_choices.py tests/abi/test_ranges.py tests/cli/test_run.py \
	tests/scripts/test_install.py $(filter tests/unit/%,$(TESTS))
briefly = TESTS='$(brief_tests)' check_DATA=

check-brief:
	$(MAKE) $(AM_MAKEFLAGS) check $(briefly)

# distcheck is about the tarball, so it builds every suite but runs only those.
AM_MAKEFLAGS = $(if $(filter distcheck,$(MAKECMDGOALS)),$(briefly))
AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror --with-cuda='$(or $(CUDA_HOME),no)'

check-packages: all dist
	$(PY_LOG_COMPILER) $(srcdir)/tests/scripts/test_packages.py $(CASES)
