# Programs that know NCCL and not Tutti.
TESTS += tests/clients/test_engine.py
EXTRA_DIST += tests/clients/engine.py tests/clients/preloaded.py tests/clients/requirements.txt \
	tests/clients/test_engine.py tests/clients/test_pytorch.py tests/clients/trainer.py
EXTRA_DIST += tests/clients/moe.py tests/clients/test_module.py

# Several GB, which is why this is no part of `make check`.
CLIENTS_VENV = .clients

.PHONY: check-clients
check-clients: all
	test -x '$(CLIENTS_VENV)/bin/python' || python3 -m venv '$(CLIENTS_VENV)'
	'$(CLIENTS_VENV)/bin/python' -m pip install --quiet --disable-pip-version-check \
		--requirement $(srcdir)/tests/clients/requirements.txt
	CI=true PYTHONPATH='$(abs_srcdir)' PYTHONDONTWRITEBYTECODE=1 '$(CLIENTS_VENV)/bin/python' \
		-m unittest --verbose tests.clients.test_pytorch tests.clients.test_module
