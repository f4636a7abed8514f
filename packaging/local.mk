# What an installation and a tarball hold besides the programs and the library.
EXTRA_DIST += .ci/run LICENSE debian/changelog debian/control debian/copyright debian/rules \
	debian/source/format packaging/manual.awk packaging/tutti.pc.in

# $(call path_between,FROM,TO) lets an installation be moved.
path_between = $(shell realpath -ms --relative-to='$(1)' '$(2)')

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/tutti.pc
CLEANFILES += packaging/tutti.pc
packaging/tutti.pc: packaging/tutti.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@''VERSION@|$(VERSION)|' \
		-e 's|@''TO_INCLUDES@|$(call path_between,$(pkgconfigdir),$(pkgincludedir))|' $< > $@

doc_DATA = README.md
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.md)
examplesdir = $(docdir)/examples
examples_DATA = examples/allreduce.c examples/moe_layer.cu

# Manual pages are made from --help, so a cross build has none.
if NATIVE_BUILD
command_pages = $(patsubst %,packaging/tutti-%.1,run info status plan tune)
bench_pages = $(patsubst perf/%,packaging/%.1,$(filter perf/%,$(bin_PROGRAMS)))
man1_MANS = packaging/tutti.1 $(command_pages) $(bench_pages)
CLEANFILES += $(man1_MANS)

make_page = $(AM_V_GEN)$(MKDIR_P) $(@D) && $< $(1) --help | \
	$(AWK) -v page=$(basename $(@F)) -v version=$(VERSION) -v docdir='$(docdir)' \
		-v see_also='$(patsubst packaging/%.1,%(1),$(command_pages) $(bench_pages))' \
		-f $(srcdir)/packaging/manual.awk > $@.tmp && mv $@.tmp $@

packaging/tutti.1: src/cli/tutti$(EXEEXT) packaging/manual.awk Makefile
	$(call make_page)
$(command_pages): packaging/tutti-%.1: src/cli/tutti$(EXEEXT) packaging/manual.awk Makefile
	$(call make_page,$*)
$(bench_pages): packaging/%.1: perf/%$(EXEEXT) packaging/manual.awk Makefile
	$(call make_page)
endif

.PHONY: print-dist-files
print-dist-files:
	@echo $(DISTFILES)
