pkglibexec_PROGRAMS += pmix-fab-stacks
pmix_fab_stacks_SOURCES = \
	src/stacks/capture.c src/stacks/capture.h \
	src/stacks/descendants.c src/stacks/descendants.h \
	src/stacks/main.c \
	src/stacks/process_stacks.c src/stacks/process_stacks.h \
	src/stacks/python.c src/stacks/python.h \
	src/stacks/symbols.c src/stacks/symbols.h \
	src/stacks/unwind.c src/stacks/unwind.h
# The C++ library demangles. By this name it needs no development package.
pmix_fab_stacks_LDADD = $(BASE_LIBS) $(SODIUM_LIBS) $(DW_LIBS) -l:libstdc++.so.6

preloaddir = $(pkglibdir)
preload_PROGRAMS = process_memory.so
process_memory_so_SOURCES = src/stacks/process_memory.c
process_memory_so_CFLAGS = $(PLAIN_CFLAGS) -fPIC
process_memory_so_LDFLAGS = -Wc,-shared
