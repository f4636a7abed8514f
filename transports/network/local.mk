# The network's common part, and TCP.
libcore_la_SOURCES += transports/network/network.c transports/network/put_queue.c \
	transports/network/put_queue.h transports/network/sockets.c transports/network/sockets.h \
	transports/network/switchboard.c transports/network/switchboard.h \
	transports/network/tcp/interfaces.c transports/network/tcp/interfaces.h \
	transports/network/tcp/tcp.c
