# Tests of the engine and the links, which run on a fake of the fabric.
noinst_LIBRARIES += liblinktest.a
liblinktest_a_SOURCES = \
	testsuite/unit/fake_fabric.c testsuite/unit/fake_fabric.h \
	testsuite/unit/link_rig.c testsuite/unit/link_rig.h \
	testsuite/unit/link_user.c testsuite/unit/link_user.h
LINK_TEST_LIBS = liblinktest.a liblink.a liblinktest.a libio.a $(UNIT_LIBS)

check_PROGRAMS += test_links
TESTS += test_links
test_links_SOURCES = testsuite/unit/test_links.c
test_links_LDADD = $(LINK_TEST_LIBS)
