# The library. It installs under lib/tutti so that it never shadows a system NCCL by accident.
pkglib_LTLIBRARIES = libnccl.la
pkginclude_HEADERS = include/nccl.h include/tutti.h

# It stays loaded, since a rendezvous thread may outlive a dlclose.
libnccl_la_SOURCES =
libnccl_la_LIBADD = libcore.la
libnccl_la_LDFLAGS = -version-info 2:0:0 -no-undefined -Wl,-z,nodelete \
	-Wl,--compress-debug-sections=zlib \
	-Wl,--version-script=$(srcdir)/src/api/exports.map
EXTRA_libnccl_la_DEPENDENCIES = src/api/exports.map
EXTRA_DIST += src/api/exports.map

# What both executors compile.
algorithm_headers = algorithms/across.h algorithms/moves.h algorithms/rails.h algorithms/rounds.h \
	algorithms/tickets.h algorithms/batch.h algorithms/copy.h algorithms/exchange.h \
	algorithms/flag_steps.h algorithms/lane.h algorithms/pipeline.h algorithms/reduce.h \
	algorithms/norm.h algorithms/reduction.h algorithms/team.h algorithms/work.h \
	algorithms/reports.h algorithms/stamps.h algorithms/brief.h

# All of it, with nothing hidden, for tests of single parts.
noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
libcore_la_CFLAGS = $(AM_CFLAGS) $(STRUCT_CFLAGS) -fno-semantic-interposition
libcore_la_LIBADD = $(HWLOC_LIBS) -ldl -lm
libcore_la_SOURCES = \
	src/api/chore.c src/api/chore.h src/api/collectives.c src/api/config.c src/api/config.h \
	src/api/device_api.h src/api/ending.c src/api/ending.h src/api/entry.c src/api/entry.h \
	src/api/group.c src/api/group.h src/api/handle.c src/api/handle.h src/api/init.c \
	src/api/memory.c src/api/ops.c src/api/ops.h src/api/params.c src/api/queries.c \
	src/api/norm.c src/api/range.c src/api/range.h src/api/refused.c \
	src/comm/agreement.c src/comm/agreement.h src/comm/comm.c src/comm/comm.h \
	src/comm/choices.c src/comm/choices.h \
	src/comm/descent.c src/comm/descent.h \
	src/comm/descriptors.c src/comm/descriptors.h src/comm/executor.h src/comm/host.c src/comm/run.c \
	src/comm/run.h src/comm/carrier.c src/comm/carrier.h src/comm/domains.c src/comm/domains.h \
	src/comm/gateway.c src/comm/gateway.h src/comm/ladder.c src/comm/ladder.h src/comm/rungs.h \
	algorithms/blocks.c algorithms/blocks.h algorithms/messages.c algorithms/messages.h \
	algorithms/plan.c algorithms/plan.h algorithms/reduction.c algorithms/schedule.c \
	algorithms/rows.c algorithms/rows.h algorithms/schedule.h \
	algorithms/speeds.c algorithms/speeds.h \
	algorithms/cluster.c algorithms/cluster.h algorithms/routes.c algorithms/routes.h \
	transports/proxy/clerk.c transports/proxy/clerk.h transports/proxy/errands.c \
	transports/proxy/errands.h transports/proxy/notes.h transports/proxy/pool.h \
	transports/proxy/parting.c transports/proxy/parting.h \
	transports/proxy/proxy.c transports/proxy/proxy.h \
	transports/mapping.c transports/mapping.h transports/shared_host.c \
	src/bootstrap/address.c src/bootstrap/address.h src/bootstrap/bootstrap.c \
	src/bootstrap/bootstrap.h src/bootstrap/courier.c src/bootstrap/courier.h \
	src/bootstrap/join.c src/bootstrap/lobby.c src/bootstrap/lobby.h src/bootstrap/locate.c \
	src/bootstrap/mailbox.c src/bootstrap/mailbox.h src/bootstrap/parcel.c \
	src/bootstrap/parcel.h src/bootstrap/patience.c src/bootstrap/patience.h \
	src/bootstrap/root.c src/bootstrap/root.h src/bootstrap/subgroup.c src/bootstrap/ticket.c \
	src/bootstrap/ticket.h src/bootstrap/tree.c src/bootstrap/tree.h src/bootstrap/wire.c \
	src/bootstrap/wire.h \
	src/topo/cpu.c src/topo/cpu.h src/topo/nvml.c src/topo/nvml.h \
	src/base/layout.h src/base/log.c src/base/log.h src/base/peek.h src/base/portable.h src/base/settings.c \
	src/base/settings.h src/base/span.c src/base/span.h src/base/status.c src/base/status.h \
	src/base/thread.c src/base/thread.h src/base/clock.h src/base/identifiers.c \
	src/base/identifiers.h src/base/nic.c \
	src/base/settings/audit.c src/base/settings/audit.h src/base/settings/sources.c \
	src/base/settings/sources.h src/base/settings/table.c src/base/settings/table.h \
	src/base/settings/ranges.c src/base/settings/ranges.h \
	src/base/settings/value.c src/base/settings/value.h src/base/settings/view.h \
	src/cuda/allocator.h $(algorithm_headers)

if HAVE_CUDA
libcore_la_SOURCES += \
	src/comm/gpu_launch.c src/comm/gpu_launch.h src/comm/gpu_memory.c src/comm/gpu_memory.h \
	src/comm/gpu.c transports/multicast.c transports/multicast.h transports/vmm.c \
	src/comm/gpu_domain.c src/comm/gpu_domain.h src/comm/probe.c src/comm/probe.h \
	transports/ipc.c transports/loans.c transports/loans.h transports/registered_host.c \
	src/comm/gpu_profile.c src/comm/gpu_profile.h \
	src/cuda/allocator.c src/cuda/context.c src/cuda/context.h src/cuda/driver.c \
	src/cuda/driver.h src/cuda/graphs.c src/cuda/graphs.h src/cuda/vmm.c src/cuda/vmm.h
else
libcore_la_SOURCES += src/comm/without_cuda.c
endif

libcore_la_SOURCES += src/base/nic.h src/base/ports.h src/topo/rails.h transports/network/network.h \
	transports/network/transport.h

# The uneven all-to-alls.
algorithm_headers += algorithms/counted.h
libcore_la_SOURCES += src/api/uneven.c src/base/alarm.h src/comm/alarm.c src/comm/alarm.h \
	kernels/host/counted.h
EXTRA_DIST += kernels/cuda/counted.cuh

libcore_la_SOURCES += src/comm/reaper.c src/comm/reaper.h src/base/laps.c src/base/laps.h \
	src/comm/budget.c src/comm/budget.h

include src/bootstrap/local.mk
include src/topo/local.mk
include kernels/local.mk
include src/comm/experts/local.mk
include src/comm/health/local.mk
include src/comm/windows/local.mk
include transports/network/local.mk
include transports/network/verbs/local.mk
