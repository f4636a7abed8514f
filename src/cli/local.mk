# The `tutti` tool.
bin_PROGRAMS += src/cli/tutti
src_cli_tutti_SOURCES = src/cli/main.c src/cli/commands.h src/cli/status.c src/cli/census.c \
	src/cli/census.h
src_cli_tutti_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
src_cli_tutti_LDADD = $(JANSSON_LIBS)
