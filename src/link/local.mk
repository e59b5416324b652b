noinst_LIBRARIES += liblink.a
liblink_a_SOURCES = \
	src/link/channel.c src/link/channel.h \
	src/link/contact.c src/link/contact.h \
	src/link/control.c src/link/control.h \
	src/link/control_receive.c src/link/control_receive.h \
	src/link/dial.c src/link/dial.h \
	src/link/directory.c src/link/directory.h \
	src/link/frame.c src/link/frame.h \
	src/link/inbound.c src/link/inbound.h \
	src/link/links.c src/link/links.h \
	src/link/mesh.c src/link/mesh.h \
	src/link/mesh_io.h \
	src/link/notices.c src/link/notices.h \
	src/link/outbound.c src/link/outbound.h \
	src/link/peer.c src/link/peer.h \
	src/link/probe.c src/link/probe.h \
	src/link/reachability.c src/link/reachability.h \
	src/link/relay.c src/link/relay.h \
	src/link/sockets.c src/link/sockets.h \
	src/link/spare_contacts.c src/link/spare_contacts.h \
	src/link/types.h \
	src/link/way_choice.c src/link/way_choice.h
