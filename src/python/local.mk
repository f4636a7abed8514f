# The Python module, which pip installs.
EXTRA_DIST += src/python/pyproject.toml src/python/tutti/__init__.py src/python/tutti/_buffer.py \
	src/python/tutti/_communicator.py src/python/tutti/_library.py src/python/tutti/py.typed
