noinst_LIBRARIES += libnode.a
libnode_a_SOURCES = \
	src/node/names.c src/node/names.h \
	src/node/node.c src/node/node.h \
	src/node/socket_task.c src/node/socket_task.h
