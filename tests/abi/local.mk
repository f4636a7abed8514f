TESTS += tests/abi/test_header.py tests/abi/test_library.py
EXTRA_DIST += tests/buildtree.py tests/abi/exports.txt tests/abi/header_facts.py \
	tests/abi/test_header.py tests/abi/test_library.py
