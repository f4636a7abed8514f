# ---- Host kernels ----

libcore_la_SOURCES += kernels/host/bulk.h kernels/host/flags.h kernels/host/norm.h \
	kernels/host/order.h kernels/host/push.c kernels/host/push.h kernels/host/queues.h \
	kernels/host/run.c kernels/host/run.h

# Both builds must round alike, so the compiler may not fuse a product into a sum by itself.
arithmetic_cflags = $(AM_CFLAGS) -ftree-vectorize $(VECTOR_CFLAGS) -ffp-contract=off \
	-fno-trapping-math -fno-math-errno

noinst_LTLIBRARIES += kernels/host/libportable.la
libcore_la_LIBADD += kernels/host/libportable.la
kernels_host_libportable_la_SOURCES = kernels/host/arithmetic.c kernels/host/arithmetic.h \
	kernels/minifloat.h
kernels_host_libportable_la_CFLAGS = $(arithmetic_cflags)

if X86_64
noinst_LTLIBRARIES += kernels/host/libavx2.la
libcore_la_LIBADD += kernels/host/libavx2.la
kernels_host_libavx2_la_SOURCES = kernels/host/arithmetic.c
kernels_host_libavx2_la_CFLAGS = $(arithmetic_cflags) -DTUTTI_AVX2 -mavx2 -mfma -mf16c
endif

# ---- GPU kernels ----

device_sources = kernels/cuda/kernels.cu kernels/cuda/arithmetic.cuh kernels/cuda/bulk.cuh \
	kernels/cuda/copy.cuh kernels/cuda/flags.cuh kernels/cuda/formats.cuh kernels/cuda/order.cuh \
	kernels/cuda/norm.cuh kernels/cuda/ptx.cuh kernels/cuda/queues.cuh kernels/cuda/setup.cuh \
	kernels/cuda/wide.cuh kernels/cuda/members.cuh kernels/cuda/brief.cuh
EXTRA_DIST += $(device_sources) kernels/cuda/image.S kernels/cuda/join-fatbins kernels/cuda/trim.awk

if HAVE_CUDA
libcore_la_SOURCES += kernels/cuda/geometry.h kernels/cuda/loader.c kernels/cuda/loader.h \
	kernels/cuda/module.c kernels/cuda/module.h
libcore_la_LIBADD += kernels/cuda/image.lo

device_headers = kernels/cuda/geometry.h kernels/minifloat.h $(algorithm_headers) \
	src/base/layout.h src/base/portable.h src/base/ports.h

device_headers += kernels/cuda/counted.cuh src/base/alarm.h

ptx_images = kernels/cuda/compute_80.ptx kernels/cuda/compute_90.ptx
cubin_images = kernels/cuda/sm_80.cubin kernels/cuda/sm_90.cubin kernels/cuda/sm_100.cubin \
	kernels/cuda/sm_120.cubin
CLEANFILES += $(ptx_images) $(cubin_images) $(cubin_images:.cubin=.txt) kernels/cuda/kernels.fatbin

if WERROR
nvcc_werror = --Werror all-warnings
ptxas_werror = --warning-as-error
endif

# The recipes serve every image. Each has a folder, with a kernels.cu and an image.S.
make_ptx = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(NVCC) -std=c++17 -lineinfo $(nvcc_werror) -I$(abs_srcdir) -arch=$* -ptx \
		$(abs_srcdir)/$(@D)/kernels.cu -o $@.tmp && \
	$(AWK) -v top='$(abs_srcdir)' -f $(srcdir)/kernels/cuda/trim.awk $@.tmp > $@ && rm $@.tmp

# Machine code is assembled from the very PTX that ships beside it. Its own line tables would
# hold another copy of that PTX, and quadruple its size. The report of registers is for a test.
make_cubin = $(AM_V_GEN)$(CUDA_HOME)/bin/ptxas $(ptxas_werror) -lineinfo --suppress-debug-info -v \
	-arch=$* $< -o $@ 2> $(@:.cubin=.txt) || { cat $(@:.cubin=.txt); false; }

# The PTX stays readable. Machine code shrinks to two fifths. The modes that shrink it further need
# a driver for CUDA 12.4.
fatbinary = $(CUDA_HOME)/bin/fatbinary --64
make_fatbin = $(AM_V_GEN)$(fatbinary) --compress-all --compress-mode=speed --create=$@.code \
		$(foreach sm,80 90 100 120,--image3=kind=elf,sm=$(sm),file=$(@D)/sm_$(sm).cubin) && \
	$(fatbinary) --compress=false --create=$@.text \
		$(foreach sm,80 90,--image3=kind=ptx,sm=$(sm),file=$(@D)/compute_$(sm).ptx) && \
	$(srcdir)/kernels/cuda/join-fatbins $@.code $@.text > $@.tmp && \
	mv $@.tmp $@ && rm $@.code $@.text

make_image = $(AM_V_GEN)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile $(CCAS) $(CCASFLAGS) \
	-c $< -o $@

$(ptx_images): kernels/cuda/%.ptx: $(device_sources) $(device_headers) kernels/cuda/trim.awk
	$(make_ptx)

kernels/cuda/sm_80.cubin: kernels/cuda/compute_80.ptx
kernels/cuda/sm_90.cubin kernels/cuda/sm_100.cubin kernels/cuda/sm_120.cubin: \
	kernels/cuda/compute_90.ptx
$(cubin_images): kernels/cuda/%.cubin:
	$(make_cubin)

kernels/cuda/kernels.fatbin: $(ptx_images) $(cubin_images)
	$(make_fatbin)

kernels/cuda/image.lo: kernels/cuda/image.S kernels/cuda/kernels.fatbin
	$(make_image)
endif
