noinst_LIBRARIES += libpmiwire.a
libpmiwire_a_SOURCES = \
	src/pmi/barrier.c src/pmi/barrier.h \
	src/pmi/caller.c src/pmi/caller.h \
	src/pmi/commands.c src/pmi/commands.h \
	src/pmi/fields.c src/pmi/fields.h \
	src/pmi/framer.c src/pmi/framer.h \
	src/pmi/greeting.c src/pmi/greeting.h \
	src/pmi/mapping.c src/pmi/mapping.h \
	src/pmi/pmi_server.c src/pmi/pmi_server.h \
	src/pmi/spawn.c src/pmi/spawn.h \
	src/pmi/state.h \
	src/pmi/store.c src/pmi/store.h \
	src/pmi/types.h

check_PROGRAMS += test_pmi
TESTS += test_pmi
test_pmi_SOURCES = testsuite/unit/test_pmi.c
test_pmi_LDADD = libpmiwire.a $(UNIT_LIBS)

check_PROGRAMS += test_mapping
TESTS += test_mapping
test_mapping_SOURCES = testsuite/unit/test_mapping.c
test_mapping_LDADD = libpmiwire.a $(UNIT_LIBS)
