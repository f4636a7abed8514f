# `make compare` times Tutti beside Open MPI and ucx_perftest. Nothing else needs either.
EXTRA_PROGRAMS = perf/peers/collectives perf/peers/puts
CLEANFILES += $(EXTRA_PROGRAMS)
EXTRA_DIST += perf/peers/compare.py

# Looked for only now, so that installing Open MPI calls for no new configure.
mpi_cflags = $(shell $(PKG_CONFIG) --cflags ompi-c)
mpi_folders = $(shell $(PKG_CONFIG) --libs-only-L ompi-c)

perf_peers_collectives_CPPFLAGS = $(AM_CPPFLAGS) -DTUTTI_NO_CUDA_HEADERS $(mpi_cflags)
perf_peers_collectives_LDADD = libnccl.la -lmpi
perf_peers_collectives_LDFLAGS = -no-install $(mpi_folders)
perf_peers_puts_LDADD = libcore.la
perf_peers_puts_LDFLAGS = -no-install

.PHONY: compare
compare:
	@programs=$$($(srcdir)/perf/peers/compare.py --programs $(COMPARE)) && \
		$(MAKE) $(AM_MAKEFLAGS) --no-print-directory $$programs >&2
	@$(srcdir)/perf/peers/compare.py $(COMPARE)
