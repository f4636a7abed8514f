# What guards the connections between ranks.
libcore_la_SOURCES += src/bootstrap/guard.c src/bootstrap/guard.h src/bootstrap/key_file.c \
	src/bootstrap/key_file.h src/bootstrap/stream.c src/bootstrap/stream.h src/bootstrap/tls.h

if HAVE_OPENSSL
libcore_la_CPPFLAGS += $(OPENSSL_CFLAGS)
libcore_la_SOURCES += src/bootstrap/libssl.c src/bootstrap/libssl.h src/bootstrap/tls.c
else
libcore_la_SOURCES += src/bootstrap/tls_absent.c
endif

libcore_la_SOURCES += src/bootstrap/job_token.c src/bootstrap/job_token.h \
	src/bootstrap/lookup.c src/bootstrap/lookup.h src/bootstrap/outlet.c src/bootstrap/outlet.h
