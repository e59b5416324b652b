noinst_LIBRARIES += libnode.a
libnode_a_SOURCES = \
	src/node/inquiry_answers.c src/node/inquiry_answers.h \
	src/node/legacy.c src/node/legacy.h \
	src/node/lineage.c src/node/lineage.h \
	src/node/meeting.c src/node/meeting.h \
	src/node/names.c src/node/names.h \
	src/node/node.c src/node/node.h \
	src/node/snapshot.c src/node/snapshot.h \
	src/node/spawn.c src/node/spawn.h \
	src/node/stall.c src/node/stall.h
