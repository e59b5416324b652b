# libFuzzer targets. They link only in the build that scripts/fuzz makes.
# Starting inputs for fuzz_NAME may be put in testsuite/fuzz/seeds/NAME/.
EXTRA_PROGRAMS = $(FUZZ_TARGETS)
FUZZ_TARGETS =
FUZZ_LIBS = $(BASE_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS) $(FUZZ_ENGINE)
CLEANFILES += $(FUZZ_TARGETS)
EXTRA_DIST += testsuite/fuzz/fuzz.h testsuite/fuzz/sample.h

FUZZ_TARGETS += fuzz_contact
fuzz_contact_SOURCES = testsuite/fuzz/fuzz_contact.c
fuzz_contact_LDADD = liblink.a $(FUZZ_LIBS)

FUZZ_TARGETS += fuzz_frame
fuzz_frame_SOURCES = testsuite/fuzz/fuzz_frame.c
fuzz_frame_LDADD = liblink.a libio.a $(FUZZ_LIBS)

FUZZ_TARGETS += fuzz_mesh
fuzz_mesh_SOURCES = testsuite/fuzz/fuzz_mesh.c
fuzz_mesh_LDADD = liblink.a libio.a $(FUZZ_LIBS)

FUZZ_TARGETS += fuzz_colls
fuzz_colls_SOURCES = testsuite/fuzz/fuzz_colls.c
fuzz_colls_LDADD = libcoll.a $(FUZZ_LIBS)

FUZZ_TARGETS += fuzz_pmi
fuzz_pmi_SOURCES = testsuite/fuzz/fuzz_pmi.c
fuzz_pmi_LDADD = libpmiwire.a $(FUZZ_LIBS)
EXTRA_DIST += testsuite/fuzz/seeds/pmi

FUZZ_TARGETS += fuzz_records
fuzz_records_SOURCES = testsuite/fuzz/fuzz_records.c
fuzz_records_LDADD = $(FUZZ_LIBS)

FUZZ_TARGETS += fuzz_parsers
fuzz_parsers_SOURCES = testsuite/fuzz/fuzz_parsers.c
fuzz_parsers_LDADD = $(FEATURE_LIBS) $(FUZZ_LIBS)
EXTRA_DIST += testsuite/fuzz/seeds/parsers

FUZZ_TARGETS += fuzz_messages
fuzz_messages_SOURCES = testsuite/fuzz/fuzz_messages.c
fuzz_messages_LDADD = libhead.a libtools.a $(FEATURE_LIBS) librpc.a libcoll.a $(LINK_LIBS) \
	$(FUZZ_ENGINE)
