noinst_LIBRARIES += libcoll.a
libcoll_a_SOURCES = \
	src/coll/broadcast.c src/coll/broadcast.h \
	src/coll/coll.c src/coll/coll.h \
	src/coll/coll_context.c src/coll/coll_context.h \
	src/coll/colls.c src/coll/colls.h \
	src/coll/gather.c src/coll/gather.h \
	src/coll/history.c src/coll/history.h \
	src/coll/membership.c src/coll/membership.h \
	src/coll/message.c src/coll/message.h \
	src/coll/result_store.c src/coll/result_store.h \
	src/coll/tree_shape.c src/coll/tree_shape.h \
	src/coll/types.h

COLL_NET = testsuite/unit/coll_net.c testsuite/unit/coll_net.h
check_PROGRAMS += test_coll test_coll_node
TESTS += test_coll test_coll_node
test_coll_SOURCES = testsuite/unit/test_coll.c $(COLL_NET)
test_coll_LDADD = libcoll.a $(UNIT_LIBS)
test_coll_node_SOURCES = testsuite/unit/test_coll_node.c $(COLL_NET)
test_coll_node_LDADD = libcoll.a $(UNIT_LIBS)

check_PROGRAMS += test_chaos
TESTS += test_chaos
test_chaos_SOURCES = testsuite/unit/test_chaos.c $(COLL_NET)
test_chaos_LDADD = libcoll.a $(LINK_TEST_LIBS)
