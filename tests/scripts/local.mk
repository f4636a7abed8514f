TESTS += tests/scripts/test_install.py tests/scripts/test_scripts.py tests/scripts/test_tree.py
EXTRA_DIST += tests/scripts/test_install.py tests/scripts/test_scripts.py tests/scripts/test_tree.py
