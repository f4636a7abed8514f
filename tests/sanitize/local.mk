# The library's host code once more under each sanitizer, around the kernels' images as they are.
# Each build has a folder of objects, where the suites' own objects are linked again.
sanitized = tests/sanitize/built
sanitizer_tests = tests/sanitize/address.test tests/sanitize/thread.test
EXTRA_DIST += $(sanitizer_tests) tests/sanitize/canary.c tests/sanitize/runner.c \
	tests/sanitize/layout.sh tests/sanitize/selection.sh

sanitized_sources = $(filter %.c,$(libcore_la_SOURCES) $(kernels_host_libportable_la_SOURCES))
if X86_64
sanitized_sources += avx2.c
endif
sanitized_core = $(addprefix $(1),$(sanitized_sources:.c=.o)) \
	$(filter %.lo,$(libcore_la_LIBADD))

memory_sanitizers = -fsanitize=address,undefined -fno-sanitize-recover=all
$(sanitized)/address/%: SANITIZING_CC = $(CC) $(memory_sanitizers)
$(sanitized)/thread/%: SANITIZING_CC = $(CC) -fsanitize=thread

compile_sanitized = $(AM_V_at)$(MKDIR_P) $(@D) && $(SANITIZING_CC) $(DEFS) \
	$(libcore_la_CPPFLAGS) $(CRITERION_CFLAGS) $(CPPFLAGS) -std=gnu11 -pthread -Og -g1 \
	-fno-omit-frame-pointer -ffp-contract=off -MMD -MP -c $< -o $@
link_sanitized = $(AM_V_GEN)$(SANITIZING_CC) -pthread $(LDFLAGS) -o $@ \
	$(subst /image.lo,/.libs/image.o,$^) $(filter-out %.la %.lo,$(libcore_la_LIBADD)) $(LIBS)

$(sanitized)/address/%.o: %.c
	$(compile_sanitized)
$(sanitized)/thread/%.o: %.c
	$(compile_sanitized)
$(sanitized)/%/avx2.o: kernels/host/arithmetic.c
	$(compile_sanitized) -DTUTTI_AVX2 -mavx2 -mfma -mf16c
-include $(shell find $(sanitized) -name '*.d' 2>/dev/null)

clean-local:
	rm -rf $(sanitized)

if HAVE_CRITERION
# The original of each is tests/NAME/suite, or for FOLDER_NAME, tests/FOLDER/NAME.
address_suites = bootstrap experts health library network reports topo unit
thread_suites = bootstrap experts health library
if HAVE_CUDA
address_suites += windows
thread_suites += windows
endif
if HAVE_OPENSSL
address_suites += tls
thread_suites += tls
endif
if HAVE_VERBS
address_suites += verbs verbs_jobs verbs_outages
thread_suites += verbs_jobs
endif

sanitized_suites = $(address_suites:%=$(sanitized)/address/%) $(thread_suites:%=$(sanitized)/thread/%)
of_original = $(tests_$(notdir $(1))_suite_$(2)) $(tests_$(notdir $(1))_$(2))
sanitized_suite_parts = $(1): $(call of_original,$(1),OBJECTS) \
	$(dir $(1))tests/sanitize/runner.o $(call sanitized_core,$(dir $(1)))
$(foreach suite,$(sanitized_suites),$(eval $(call sanitized_suite_parts,$(suite))))
$(sanitized_suites):
	$(link_sanitized) $(filter -Wl%,$(call of_original,$@,LDFLAGS)) $(CRITERION_LIBS) $(JANSSON_LIBS)

# One of its tests includes the clerk's source.
$(sanitized)/address/reports: private LIBS += -Wl,-z,muldefs
$(sanitized)/address/topo: private LIBS += -Ltests/topo/.libs -lnvidia-ml \
	-Wl,-rpath,$(abs_builddir)/tests/topo/.libs
$(sanitized)/address/topo: | tests/topo/libnvidia-ml.la

canaries = $(sanitized)/address/canary $(sanitized)/thread/canary
$(canaries): %/canary: %/tests/sanitize/canary.o %/tests/sanitize/runner.o
	$(link_sanitized) $(CRITERION_LIBS)

check_DATA += $(sanitized_suites) $(canaries)
TESTS += $(sanitizer_tests)
endif
