# The GPU tests on the machine's own GPUs. docs/testing.md describes them.
TESTS += tests/hardware/test_check.py
EXTRA_DIST += tests/hardware/check.py tests/hardware/test_check.py
.PHONY: check-gpu

check-gpu: all
if !HAVE_CUDA
	@echo 'check-gpu: this build has no CUDA, so nothing was tested. Configure it with a toolkit.' >&2; exit 1
endif
if HAVE_CRITERION
	$(MAKE) $(AM_MAKEFLAGS) tests/library/suite tests/experts/suite tests/windows/suite
	$(PY_LOG_COMPILER) $(srcdir)/tests/hardware/check.py
else
	@echo 'check-gpu: the tests need Criterion. Install libcriterion-dev and configure again.' >&2; exit 1
endif
