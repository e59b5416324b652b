# Every unit test links UNIT_LIBS, after the libraries that it tests.
noinst_LIBRARIES += libunit.a
libunit_a_SOURCES = testsuite/unit/random.c \
	testsuite/unit/unit.c testsuite/unit/unit.h
UNIT_LIBS = libunit.a $(BASE_LIBS) $(CHECK_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS)

check_PROGRAMS += test_util
TESTS += test_util
test_util_SOURCES = testsuite/unit/test_util.c
test_util_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test_settings
TESTS += test_settings
test_settings_SOURCES = testsuite/unit/test_settings.c
test_settings_CPPFLAGS = $(AM_CPPFLAGS) \
	-DSETTINGS_PAGE='"$(srcdir)/doc/pmix_fab.conf.5"'
test_settings_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test_records
TESTS += test_records
test_records_SOURCES = testsuite/unit/test_records.c testsuite/unit/all_records.h
test_records_CPPFLAGS = $(AM_CPPFLAGS) -DWIRE_PAGE='"$(srcdir)/doc/developer/wire.md"'
test_records_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test_job
TESTS += test_job
test_job_SOURCES = testsuite/unit/test_job.c
test_job_LDADD = libhost.a $(FEATURE_LIBS) $(UNIT_LIBS) $(HWLOC_LIBS)

check_PROGRAMS += test_policy
TESTS += test_policy
test_policy_SOURCES = testsuite/unit/test_policy.c src/agent/policy.c
test_policy_LDADD = $(FEATURE_LIBS) $(UNIT_LIBS)

check_PROGRAMS += test_hub
TESTS += test_hub
test_hub_SOURCES = testsuite/unit/test_hub.c
test_hub_LDADD = libsession.a librpc.a libcoll.a $(UNIT_LIBS)

check_PROGRAMS += test_fabric
TESTS += test_fabric
test_fabric_SOURCES = testsuite/unit/test_fabric.c \
	testsuite/unit/station.c testsuite/unit/station.h
test_fabric_LDADD = libfab.a $(UNIT_LIBS) $(FAB_LIBS)

check_PROGRAMS += test_status
TESTS += test_status
test_status_SOURCES = testsuite/unit/test_status.c
test_status_LDADD = $(FEATURE_LIBS) $(UNIT_LIBS)

check_PROGRAMS += test_network
TESTS += test_network
test_network_SOURCES = testsuite/unit/test_network.c src/check/network.c \
	src/check/timing.c src/check/trial.c src/cli/findings.c
test_network_LDADD = $(UNIT_LIBS)

check_PROGRAMS += test_wire_format
TESTS += test_wire_format
test_wire_format_SOURCES = testsuite/unit/test_wire_format.c src/check/trial.c
test_wire_format_LDADD = libhost.a libcoll.a liblink.a $(UNIT_LIBS)
