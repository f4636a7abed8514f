# Fuzz targets. `make check` replays their seeds, and `make check-fuzz` needs Clang's libFuzzer.
FUZZ_TARGETS = messages settings topology
FUZZ_SECONDS = 600

messages_fuzz_sources = health.c links.c messages.c rendezvous.c script.c stage.c
messages_fuzz_stand_ins = accept4 bind clock_gettime comm_break connect getentropy getsockname \
	listen poll socket thread_start
settings_fuzz_sources = settings.c
settings_fuzz_stand_ins = getaddrinfo
topology_fuzz_sources = topology.c
topology_fuzz_stand_ins = hwloc_topology_load
EXTRA_DIST += tests/fuzz/run tests/fuzz/replay.test tests/fuzz/seeds tests/fuzz/scenes.h \
	tests/fuzz/stage.h tests/fuzz/target.h $(addprefix tests/fuzz/,playwright.c replay.c target.c \
	$(messages_fuzz_sources) $(settings_fuzz_sources) $(topology_fuzz_sources))

$(sanitized)/fuzzer/%: SANITIZING_CC = clang $(memory_sanitizers) -fsanitize=fuzzer
# Tracing each comparison of letters there would take most of the time.
$(sanitized)/fuzzer/src/base/span.o $(sanitized)/fuzzer/src/base/settings/audit.o: \
	SANITIZING_CC = clang $(memory_sanitizers) -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp
$(sanitized)/fuzzer/%.o: %.c
	$(compile_sanitized)

# $(1) is the program, $(2) its target, and $(3) the source of its main.
fuzz_parts = $(1): $(call sanitized_core,$(dir $(1))) \
	$(patsubst %.c,$(dir $(1))tests/fuzz/%.o,target.c $($(2)_fuzz_sources) $(3)); \
	$$(link_sanitized) $(addprefix -Xlinker --wrap=,log_line log_once $($(2)_fuzz_stand_ins))
$(foreach target,$(FUZZ_TARGETS), \
	$(eval $(call fuzz_parts,$(sanitized)/fuzzer/$(target),$(target))) \
	$(eval $(call fuzz_parts,$(sanitized)/address/$(target),$(target),replay.c)))
$(eval $(call fuzz_parts,$(sanitized)/address/playwright,messages,playwright.c))

check_DATA += $(FUZZ_TARGETS:%=$(sanitized)/address/%) $(sanitized)/address/playwright
TESTS += tests/fuzz/replay.test

.PHONY: check-fuzz
check-fuzz: $(FUZZ_TARGETS:%=$(sanitized)/fuzzer/%) $(sanitized)/address/playwright
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)
