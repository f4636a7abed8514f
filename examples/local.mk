# The examples, which the tests build and run. The simulator needs the shared runtime and plain PTX.
EXTRA_DIST += examples/allreduce.c examples/moe_layer.cu

if HAVE_CUDA
check_PROGRAMS += examples/moe_layer
examples_moe_layer_SOURCES =
examples/moe_layer$(EXEEXT): examples/moe_layer.cu include/tutti.h libnccl.la
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)$(NVCC) -std=c++17 -cudart shared --no-compress -I$(srcdir)/include -o $@ $< \
		-gencode 'arch=compute_80,code=compute_80' -L.libs -lnccl \
		-Xlinker '-rpath,$$ORIGIN/../.libs' -Xlinker -rpath,'$(CUDA_HOME)/lib64'
endif
