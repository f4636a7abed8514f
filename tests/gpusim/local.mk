# The simulated GPU machine. It is built whenever there is a toolkit, and never installed.
EXTRA_DIST += tests/gpusim/summarise.py tests/gpusim/tests/client.cu tests/gpusim/tests/test_run.py

if HAVE_CUDA
include tests/gpusim/engine/local.mk

noinst_LTLIBRARIES += tests/gpusim/libmachine.la tests/gpusim/libcuda.la tests/gpusim/libcudart.la \
	tests/gpusim/libnvidia-ml.la
noinst_PROGRAMS += tests/gpusim/run

# Libtool makes a shared library that is not installed only when given an -rpath.
gpusim_shared = -rpath /nowhere -Wl,-Bsymbolic-functions -Wl,-z,nodelete

tests_gpusim_libmachine_la_SOURCES = \
	tests/gpusim/gpusim.h \
	tests/gpusim/machine/fault.c \
	tests/gpusim/machine/fault.h \
	tests/gpusim/machine/host.c \
	tests/gpusim/machine/host.h \
	tests/gpusim/machine/model.c \
	tests/gpusim/machine/model.h \
	tests/gpusim/machine/physical.c \
	tests/gpusim/machine/physical.h \
	tests/gpusim/machine/process.c \
	tests/gpusim/machine/process.h \
	tests/gpusim/machine/world.c \
	tests/gpusim/machine/world.h

tests_gpusim_libcuda_la_SOURCES = \
	tests/gpusim/nic.h \
	tests/gpusim/driver/address.c \
	tests/gpusim/driver/address.h \
	tests/gpusim/driver/api.h \
	tests/gpusim/driver/call.c \
	tests/gpusim/driver/call.h \
	tests/gpusim/driver/capture.c \
	tests/gpusim/driver/capture.h \
	tests/gpusim/driver/context.c \
	tests/gpusim/driver/context.h \
	tests/gpusim/driver/copy.c \
	tests/gpusim/driver/device.c \
	tests/gpusim/driver/device.h \
	tests/gpusim/driver/errors.c \
	tests/gpusim/driver/errors.h \
	tests/gpusim/driver/event.c \
	tests/gpusim/driver/event.h \
	tests/gpusim/driver/graph.c \
	tests/gpusim/driver/graph.h \
	tests/gpusim/driver/image.c \
	tests/gpusim/driver/image.h \
	tests/gpusim/driver/ipc.c \
	tests/gpusim/driver/launch.c \
	tests/gpusim/driver/list.c \
	tests/gpusim/driver/list.h \
	tests/gpusim/driver/lookup.c \
	tests/gpusim/driver/memory.c \
	tests/gpusim/driver/library.c \
	tests/gpusim/driver/library.h \
	tests/gpusim/driver/module.c \
	tests/gpusim/driver/module.h \
	tests/gpusim/driver/multicast.c \
	tests/gpusim/driver/nic.c \
	tests/gpusim/driver/nic.h \
	tests/gpusim/driver/object.c \
	tests/gpusim/driver/object.h \
	tests/gpusim/driver/operation.c \
	tests/gpusim/driver/operation.h \
	tests/gpusim/driver/pointer.c \
	tests/gpusim/driver/replay.c \
	tests/gpusim/driver/residency.c \
	tests/gpusim/driver/residency.h \
	tests/gpusim/driver/runtime_hooks.h \
	tests/gpusim/driver/share.c \
	tests/gpusim/driver/sockets.c \
	tests/gpusim/driver/stream.c \
	tests/gpusim/driver/stream.h \
	tests/gpusim/driver/user_object.c \
	tests/gpusim/driver/user_object.h \
	tests/gpusim/driver/value.c \
	tests/gpusim/driver/vmm.c \
	tests/gpusim/driver/vmm.h \
	tests/gpusim/driver/wait.c \
	tests/gpusim/driver/wait.h \
	tests/gpusim/driver/errors.def \
	tests/gpusim/driver/functions.def
tests_gpusim_libcuda_la_LIBADD = tests/gpusim/libmachine.la tests/gpusim/engine/libengine.la
tests_gpusim_libcuda_la_LDFLAGS = $(gpusim_shared) -version-number 1 \
	-export-symbols-regex '^(cu[A-Z]|gpusim_(runtime|nic)_|(bind|connect|gethostname|(send|recv)(to|from|msg)?)$$)'

# Programs ask for the runtime's symbols under a version that is named after its SONAME.
tests_gpusim_libcudart_la_SOURCES = \
	tests/gpusim/runtime/absent.c \
	tests/gpusim/runtime/compiler.h \
	tests/gpusim/runtime/device.c \
	tests/gpusim/runtime/kernel.c \
	tests/gpusim/runtime/memory.c \
	tests/gpusim/runtime/runtime.h \
	tests/gpusim/runtime/stream.c
tests_gpusim_libcudart_la_LIBADD = tests/gpusim/libcuda.la
tests_gpusim_libcudart_la_LDFLAGS = $(gpusim_shared) -version-number $(CUDA_MAJOR) \
	-Wl,--default-symver

# The names of the toolkit's functions, so that those which are not simulated can say so.
gpusim_declared = tests/gpusim/driver/declared.def tests/gpusim/runtime/declared.def
BUILT_SOURCES += $(gpusim_declared)
CLEANFILES += $(gpusim_declared)
list_declared = $(MKDIR_P) $(@D) && $(CC) $(CUDA_CPPFLAGS) -E -include $(1) -xc /dev/null | \
	$(SED) -nE 's/^(extern +)?$(2) +(cu[A-Za-z0-9]+)(_v[0-9])?\(.*/DECLARED(\2)/p' | sort -u > $@
tests/gpusim/driver/declared.def:
	$(AM_V_GEN)$(call list_declared,cuda.h,CUresult)
tests/gpusim/runtime/declared.def:
	$(AM_V_GEN)$(call list_declared,cuda_runtime_api.h,cudaError_t)

tests_gpusim_libnvidia_ml_la_SOURCES = tests/gpusim/nvml/nvml.c tests/gpusim/nvml/nvml.h
tests_gpusim_libnvidia_ml_la_LIBADD = tests/gpusim/libmachine.la
tests_gpusim_libnvidia_ml_la_LDFLAGS = $(gpusim_shared) -version-number 1 \
	-export-symbols-regex '^nvml'

tests_gpusim_run_SOURCES = \
	tests/gpusim/launcher/main.c \
	tests/gpusim/launcher/options.c \
	tests/gpusim/launcher/options.h \
	tests/gpusim/launcher/report.c \
	tests/gpusim/launcher/report.h
tests_gpusim_run_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_gpusim_run_LDADD = tests/gpusim/libmachine.la $(JANSSON_LIBS)
EXTRA_tests_gpusim_run_DEPENDENCIES = tests/gpusim/libcudart.la tests/gpusim/libnvidia-ml.la

include tests/gpusim/tests/local.mk
endif
