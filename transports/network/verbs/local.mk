if HAVE_VERBS
libcore_la_SOURCES += \
	transports/network/verbs/device.c transports/network/verbs/device.h \
	transports/network/verbs/endpoint.c transports/network/verbs/endpoint.h \
	transports/network/verbs/flush.c transports/network/verbs/flush.h \
	transports/network/verbs/gid.c transports/network/verbs/gid.h \
	transports/network/verbs/library.c transports/network/verbs/library.h \
	transports/network/verbs/link.c transports/network/verbs/list.c \
	transports/network/verbs/list.h transports/network/verbs/port.c \
	transports/network/verbs/port.h transports/network/verbs/progress.c \
	transports/network/verbs/queue_pair.c transports/network/verbs/queue_pair.h \
	transports/network/verbs/region.c transports/network/verbs/region.h
else
libcore_la_SOURCES += transports/network/verbs/absent.c
endif
