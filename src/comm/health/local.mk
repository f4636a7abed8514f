# The watch, which sees that no rank waits in vain or in silence.
libcore_la_SOURCES += src/base/bulletin.h src/comm/health/patient.h \
	src/comm/health/accounts.c src/comm/health/accounts.h \
	src/comm/health/bulletins.c src/comm/health/bulletins.h \
	src/comm/health/checkup.c src/comm/health/checkup.h \
	src/comm/health/diagnosis.c src/comm/health/diagnosis.h \
	src/comm/health/herald.c src/comm/health/herald.h \
	src/comm/health/impasse.c src/comm/health/impasse.h \
	src/comm/health/inquiry.c src/comm/health/inquiry.h \
	src/comm/health/journal.c src/comm/health/journal.h \
	src/comm/health/signature.c src/comm/health/signature.h \
	src/comm/health/watch.c src/comm/health/watch.h
