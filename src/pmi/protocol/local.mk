noinst_LIBRARIES += libpmiwire.a
libpmiwire_a_SOURCES = \
	src/pmi/protocol/barrier.c src/pmi/protocol/barrier.h \
	src/pmi/protocol/caller.c src/pmi/protocol/caller.h \
	src/pmi/protocol/commands.c src/pmi/protocol/commands.h \
	src/pmi/protocol/fields.c src/pmi/protocol/fields.h \
	src/pmi/protocol/framer.c src/pmi/protocol/framer.h \
	src/pmi/protocol/greeting.c src/pmi/protocol/greeting.h \
	src/pmi/protocol/mapping.c src/pmi/protocol/mapping.h \
	src/pmi/protocol/pmi_server.c src/pmi/protocol/pmi_server.h \
	src/pmi/protocol/spawn.c src/pmi/protocol/spawn.h \
	src/pmi/protocol/state.h \
	src/pmi/protocol/store.c src/pmi/protocol/store.h \
	src/pmi/protocol/types.h

check_PROGRAMS += test_pmi
TESTS += test_pmi
test_pmi_SOURCES = testsuite/unit/test_pmi.c
test_pmi_LDADD = libpmiwire.a $(UNIT_LIBS)

check_PROGRAMS += test_mapping
TESTS += test_mapping
test_mapping_SOURCES = testsuite/unit/test_mapping.c
test_mapping_LDADD = libpmiwire.a $(UNIT_LIBS)
