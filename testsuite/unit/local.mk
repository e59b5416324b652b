# Every unit test links UNIT_LIBS, after the libraries that it tests.
noinst_LIBRARIES += libunit.a
libunit_a_SOURCES = testsuite/unit/random.c \
	testsuite/unit/unit.c testsuite/unit/unit.h
UNIT_LIBS = libunit.a libcommon.a $(CHECK_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS)

check_PROGRAMS += test_common
TESTS += test_common
test_common_SOURCES = testsuite/unit/test_common.c
test_common_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test_fabric
TESTS += test_fabric
test_fabric_SOURCES = testsuite/unit/test_fabric.c \
	testsuite/unit/station.c testsuite/unit/station.h
test_fabric_LDADD = libfab.a $(UNIT_LIBS) $(FAB_LIBS)
