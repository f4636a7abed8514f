abi_tests = tests/abi/test_docs.py tests/abi/test_images.py tests/abi/test_settings.py \
	tests/abi/test_header.py tests/abi/test_library.py tests/abi/test_loader.py \
	tests/abi/test_choices.py tests/abi/test_ranges.py
TESTS += $(abi_tests)
EXTRA_DIST += $(abi_tests) tests/buildtree.py tests/abi/exports.txt tests/abi/header_facts.py \
	tests/abi/profiler.c
