noinst_LIBRARIES += liblink.a
liblink_a_SOURCES = \
	src/link/card.c src/link/card.h \
	src/link/channel.c src/link/channel.h \
	src/link/control.c \
	src/link/dial.c \
	src/link/directory.c src/link/directory.h \
	src/link/frame.c src/link/frame.h \
	src/link/inbound.c \
	src/link/links.c src/link/links.h \
	src/link/mesh.c src/link/mesh.h \
	src/link/mesh_io.h \
	src/link/outbound.c \
	src/link/peer.h \
	src/link/probe.c src/link/probe.h \
	src/link/reach.c \
	src/link/relay.c \
	src/link/sockets.c src/link/sockets.h \
	src/link/types.h
