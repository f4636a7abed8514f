# The `tutti` tool. tests/health has the tests of `tutti status` on jobs.
cli_tests = tests/cli/test_info.py tests/cli/test_plan.py tests/cli/test_run.py \
	tests/cli/test_status.py tests/cli/test_tune.py
TESTS += $(cli_tests)
EXTRA_DIST += $(cli_tests) tests/cli/published.py tests/cli/tool.py
