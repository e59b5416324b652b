# Tests of the engine and the links, which run on a fake of the fabric.
noinst_LIBRARIES += libfakefab.a liblinktest.a
libfakefab_a_SOURCES = testsuite/unit/fake_fabric.c testsuite/unit/fake_fabric.h
liblinktest_a_SOURCES = \
	testsuite/unit/link_net.c testsuite/unit/link_net.h \
	testsuite/unit/link_rig.c testsuite/unit/link_rig.h \
	testsuite/unit/link_step.c testsuite/unit/link_step.h \
	testsuite/unit/link_user.c testsuite/unit/link_user.h \
	src/fabric/pace.c
LINK_TEST_LIBS = liblinktest.a liblink.a libfakefab.a libio.a $(UNIT_LIBS)

check_PROGRAMS += test_links
TESTS += test_links
test_links_SOURCES = testsuite/unit/test_links.c
test_links_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_engine
TESTS += test_engine
test_engine_SOURCES = testsuite/unit/test_engine.c
test_engine_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_frame
TESTS += test_frame
test_frame_SOURCES = testsuite/unit/test_frame.c
test_frame_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_mesh
TESTS += test_mesh
test_mesh_SOURCES = testsuite/unit/test_mesh.c
test_mesh_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_failover
TESTS += test_failover
test_failover_SOURCES = testsuite/unit/test_failover.c
test_failover_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_way_choice
TESTS += test_way_choice
test_way_choice_SOURCES = testsuite/unit/test_way_choice.c
test_way_choice_LDADD = liblink.a $(UNIT_LIBS)

check_PROGRAMS += test_sockets
TESTS += test_sockets
test_sockets_SOURCES = testsuite/unit/test_sockets.c
test_sockets_LDADD = $(LINK_TEST_LIBS)

check_PROGRAMS += test_rpc
TESTS += test_rpc
test_rpc_SOURCES = testsuite/unit/test_rpc.c
test_rpc_LDADD = librpc.a libcoll.a $(LINK_TEST_LIBS)

check_PROGRAMS += test_node
TESTS += test_node
test_node_SOURCES = testsuite/unit/test_node.c
test_node_LDADD = $(FEATURE_LIBS) $(FEATURE_LIBS) librpc.a libcoll.a $(LINK_TEST_LIBS)
