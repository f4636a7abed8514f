# The network's common part, TCP and UCX.
libcore_la_SOURCES += transports/network/adapters.c transports/network/adapters.h \
	transports/network/circuit.c transports/network/circuit.h transports/network/hub.c \
	transports/network/hub.h transports/network/trunk.c transports/network/trunk.h \
	transports/network/connection.c transports/network/connection.h \
	transports/network/copies.c transports/network/copies.h \
	transports/network/network.c transports/network/outage.c transports/network/outage.h \
	transports/network/route.c transports/network/route.h transports/network/put_queue.c \
	transports/network/put_queue.h transports/network/sockets.c transports/network/sockets.h \
	transports/network/switchboard.c transports/network/switchboard.h \
	transports/network/tcp/interfaces.c transports/network/tcp/interfaces.h \
	transports/network/tcp/tcp.c

if HAVE_UCX
libcore_la_CPPFLAGS += $(UCX_CFLAGS)
libcore_la_SOURCES += transports/network/ucx/endpoint.c transports/network/ucx/endpoint.h \
	transports/network/ucx/library.c transports/network/ucx/library.h \
	transports/network/ucx/link.c transports/network/ucx/progress.c
else
libcore_la_SOURCES += transports/network/ucx/absent.c
endif
