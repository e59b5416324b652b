check_PROGRAMS += ring
ring_SOURCES = examples/ring.c
ring_CFLAGS = $(PLAIN_CFLAGS)
ring_LDADD = $(PMIX_LIBS) $(FABRIC_LIBS)
test-programs: ring$(EXEEXT)

exampledir = $(docdir)/examples
dist_example_SCRIPTS = examples/health-check
# A target that is made by name skips these.
$(ring_OBJECTS): | $(BUILT_SOURCES)
