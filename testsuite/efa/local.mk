EMULATOR_FILES = \
	testsuite/efa/counters.c testsuite/efa/cq.c testsuite/efa/device.c \
	testsuite/efa/emulator.h testsuite/efa/faults.c testsuite/efa/memory.c \
	testsuite/efa/nic.c testsuite/efa/node.c testsuite/efa/qp.c \
	testsuite/efa/refusals.c
EXTRA_DIST += testsuite/efa/make-node testsuite/efa/measure testsuite/efa/on-newest

if EMULATE_EFA
# For LD_PRELOAD. Without -rpath, libtool would make only an archive.
check_LTLIBRARIES += efa_emulator.la
efa_emulator_la_SOURCES = $(EMULATOR_FILES)
efa_emulator_la_CFLAGS = $(PLAIN_CFLAGS)
efa_emulator_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

check_LTLIBRARIES += stand_in.la accelerator.la
stand_in_la_SOURCES = testsuite/efa/stand_in.c
stand_in_la_CFLAGS = $(PLAIN_CFLAGS)
stand_in_la_LDFLAGS = $(efa_emulator_la_LDFLAGS)
accelerator_la_SOURCES = testsuite/efa/stand_in.c
accelerator_la_CFLAGS = $(PLAIN_CFLAGS) -DACCELERATOR
accelerator_la_LDFLAGS = $(efa_emulator_la_LDFLAGS)
emulator_files = efa_emulator.la stand_in.la accelerator.la

# A program's own symbols go before any library's, as a preloaded one's do.
check_PROGRAMS += test_efa
TESTS += test_efa testsuite/efa/on-newest
test_efa_SOURCES = testsuite/unit/test_efa.c $(EMULATOR_FILES) \
	testsuite/unit/station.c testsuite/unit/station.h
test_efa_CPPFLAGS = $(AM_CPPFLAGS) \
	-DMAKE_NODE='"$(abs_srcdir)/testsuite/efa/make-node"'
test_efa_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
test_efa_LDADD = libfab.a $(UNIT_LIBS) $(FAB_LIBS)
endif
