EXTRA_DIST += .clang-format .clang-tidy ruff.toml scripts/check scripts/lint scripts/lint-cuda.h \
	scripts/lint-requirements.txt scripts/quickstart scripts/setup.sh scripts/tabulate.py \
	scripts/tally.py

# Tests in Python import from the top of the tree, as the C sources include from it.
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = env PYTHONPATH='$(abs_srcdir)' PYTHONDONTWRITEBYTECODE=1 python3

.PHONY: print-test-logs
print-test-logs:
	@echo $(TEST_LOGS)
