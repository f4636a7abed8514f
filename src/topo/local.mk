libcore_la_CPPFLAGS += $(EXPAT_CFLAGS)
libcore_la_LIBADD += $(EXPAT_LIBS)
libcore_la_SOURCES += src/topo/affinity.c src/topo/file.c src/topo/file.h src/topo/machine.c \
	src/topo/machine.h src/topo/pci.c src/topo/pci.h src/topo/rails.c src/topo/survey.c \
	src/topo/survey.h src/topo/confidential.c src/topo/confidential.h
