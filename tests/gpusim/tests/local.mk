check_PROGRAMS += tests/gpusim/tests/client
TESTS += tests/gpusim/tests/test_run.py

# Like a user's program, it asks for the toolkit's runtime by an rpath that outranks LD_LIBRARY_PATH.
tests_gpusim_tests_client_SOURCES =
tests/gpusim/tests/client$(EXEEXT): tests/gpusim/tests/client.cu
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) -cudart shared --no-compress -o $@ $< \
		-gencode 'arch=compute_80,code=[sm_80,compute_80]' \
		-gencode 'arch=compute_90,code=[sm_90,compute_90]' \
		-Xlinker --disable-new-dtags,-rpath,'$(CUDA_HOME)/lib64'

if HAVE_CRITERION
check_PROGRAMS += tests/gpusim/tests/driver_test
TESTS += tests/gpusim/tests/driver_test
tests_gpusim_tests_driver_test_SOURCES = \
	tests/gpusim/tests/confidential_test.c \
	tests/gpusim/tests/deadlock_test.c \
	tests/gpusim/tests/device_test.c \
	tests/gpusim/tests/graph_test.c \
	tests/gpusim/tests/harness.c \
	tests/gpusim/tests/harness.h \
	tests/gpusim/tests/hosts_test.c \
	tests/gpusim/tests/memory_test.c \
	tests/gpusim/tests/nic_test.c \
	tests/gpusim/tests/paths_test.c \
	tests/gpusim/tests/stream_test.c \
	tests/gpusim/tests/vmm_test.c
tests_gpusim_tests_driver_test_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_gpusim_tests_driver_test_LDADD = tests/gpusim/libcuda.la tests/gpusim/libnvidia-ml.la \
	tests/gpusim/libmachine.la $(CRITERION_LIBS)
endif
