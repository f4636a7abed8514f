# The `tutti` tool. It takes what it uses from the library's archive, which must not come to
# include an executor: that would bring the kernels' images.
bin_PROGRAMS += src/cli/tutti
src_cli_tutti_SOURCES = src/cli/main.c src/cli/commands.h src/cli/run.c \
	src/cli/info.c src/cli/node.c src/cli/node.h src/cli/uplinks.c src/cli/uplinks.h src/cli/gpus.h \
	src/cli/status.c src/cli/census.c src/cli/census.h \
	src/cli/plan.c src/cli/question.c src/cli/question.h src/cli/forecast.c src/cli/forecast.h \
	src/cli/words.c src/cli/words.h src/cli/home.c src/cli/home.h \
	src/cli/tune/tune.c src/cli/tune/request.c src/cli/tune/request.h src/cli/tune/race.c \
	src/cli/tune/race.h src/cli/tune/crossovers.c src/cli/tune/crossovers.h
if HAVE_CUDA
src_cli_tutti_SOURCES += src/cli/gpus.c
else
src_cli_tutti_SOURCES += src/cli/gpus_absent.c
endif
src_cli_tutti_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(HWLOC_CFLAGS)
src_cli_tutti_LDADD = libcore.la $(JANSSON_LIBS) -lm

# Where the tool looks for the library.
nodist_src_cli_tutti_SOURCES = src/cli/folders.c
CLEANFILES += src/cli/folders.c
src/cli/folders.c: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && printf 'const char %s[] = "%s";\n' tool_folder '$(bindir)' \
		library_folder '$(pkglibdir)' \
		from_tool_to_library '$(call path_between,$(bindir),$(pkglibdir))' > $@
