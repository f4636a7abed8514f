noinst_LTLIBRARIES += tests/gpusim/engine/libengine.la
tests_gpusim_engine_libengine_la_SOURCES = tests/gpusim/engine/engine.h
tests_gpusim_engine_libengine_la_LIBADD = -lm
