# Expert routing. Its kernels have an image of their own, which is loaded only for a router.
experts_headers = algorithms/experts/combine.h algorithms/experts/crew.h \
	algorithms/experts/dispatch.h algorithms/experts/lane.h algorithms/experts/packets.h \
	algorithms/experts/routing.h kernels/scaling.h src/base/docks.h

libcore_la_SOURCES += src/api/experts.c src/comm/experts/on_host.c src/comm/experts/router.c \
	src/comm/experts/router.h src/comm/experts/routers.c src/comm/experts/routers.h \
	src/comm/experts/wharf.c src/comm/experts/wharf.h algorithms/experts/plan.c \
	algorithms/experts/plan.h transports/proxy/porter.c transports/proxy/porter.h \
	$(experts_headers)
kernels_host_libportable_la_SOURCES += kernels/host/experts.c kernels/host/experts.h

experts_sources = kernels/cuda/experts/kernels.cu kernels/cuda/experts/crew.cuh
EXTRA_DIST += $(experts_sources) kernels/cuda/experts/image.S

if HAVE_CUDA
libcore_la_SOURCES += src/comm/experts/on_gpu.c kernels/cuda/experts/module.c \
	kernels/cuda/experts/module.h
libcore_la_LIBADD += kernels/cuda/experts/image.lo

experts_ptx = $(ptx_images:kernels/cuda/%=kernels/cuda/experts/%)
experts_cubins = $(cubin_images:kernels/cuda/%=kernels/cuda/experts/%)
CLEANFILES += $(experts_ptx) $(experts_cubins) $(experts_cubins:.cubin=.txt) \
	kernels/cuda/experts/kernels.fatbin

$(experts_ptx): kernels/cuda/experts/%.ptx: $(experts_sources) $(experts_headers) \
		$(device_sources) $(device_headers) kernels/cuda/trim.awk
	$(make_ptx)

kernels/cuda/experts/sm_80.cubin: kernels/cuda/experts/compute_80.ptx
$(filter-out %_80.cubin,$(experts_cubins)): kernels/cuda/experts/compute_90.ptx
$(experts_cubins): kernels/cuda/experts/%.cubin:
	$(make_cubin)

kernels/cuda/experts/kernels.fatbin: $(experts_ptx) $(experts_cubins)
	$(make_fatbin)

kernels/cuda/experts/image.lo: kernels/cuda/experts/image.S kernels/cuda/experts/kernels.fatbin
	$(make_image)
endif
