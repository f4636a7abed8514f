TESTS += tests/scripts/test_install.py tests/scripts/test_scripts.py
EXTRA_DIST += tests/scripts/test_install.py tests/scripts/test_scripts.py
