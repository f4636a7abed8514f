# Windows. Their kernels have an image of their own, which is loaded when the first is registered.
windows_headers = algorithms/windows/gates.h algorithms/windows/transit.h \
	kernels/cuda/windows/descriptor.h

libcore_la_SOURCES += src/api/windows.c src/comm/windows/windows.h algorithms/windows/plan.c \
	algorithms/windows/plan.h $(windows_headers)

windows_sources = kernels/cuda/windows/kernels.cu kernels/cuda/windows/ends.cuh \
	kernels/cuda/windows/passages.cuh
EXTRA_DIST += $(windows_sources) kernels/cuda/windows/image.S

if HAVE_CUDA
libcore_la_SOURCES += src/comm/windows/register.c src/comm/windows/registry.c \
	src/comm/windows/registry.h src/comm/windows/space.c src/comm/windows/space.h \
	src/comm/windows/window.c src/comm/windows/window.h kernels/cuda/windows/module.c \
	kernels/cuda/windows/module.h
libcore_la_LIBADD += kernels/cuda/windows/image.lo

windows_ptx = $(ptx_images:kernels/cuda/%=kernels/cuda/windows/%)
windows_cubins = $(cubin_images:kernels/cuda/%=kernels/cuda/windows/%)
CLEANFILES += $(windows_ptx) $(windows_cubins) $(windows_cubins:.cubin=.txt) \
	kernels/cuda/windows/kernels.fatbin

$(windows_ptx): kernels/cuda/windows/%.ptx: $(windows_sources) $(windows_headers) \
		$(device_sources) $(device_headers) kernels/cuda/trim.awk
	$(make_ptx)

kernels/cuda/windows/sm_80.cubin: kernels/cuda/windows/compute_80.ptx
$(filter-out %_80.cubin,$(windows_cubins)): kernels/cuda/windows/compute_90.ptx
$(windows_cubins): kernels/cuda/windows/%.cubin:
	$(make_cubin)

kernels/cuda/windows/kernels.fatbin: $(windows_ptx) $(windows_cubins)
	$(make_fatbin)

kernels/cuda/windows/image.lo: kernels/cuda/windows/image.S kernels/cuda/windows/kernels.fatbin
	$(make_image)
endif
