noinst_LIBRARIES += libutils.a
libutils_a_SOURCES = \
	src/util/bits.h \
	src/util/blob.c src/util/blob.h \
	src/util/builder.c src/util/builder.h \
	src/util/child.c src/util/child.h \
	src/util/clock.c src/util/clock.h \
	src/util/deadline.c src/util/deadline.h \
	src/util/descriptor.c src/util/descriptor.h \
	src/util/elf_imports.c src/util/elf_imports.h \
	src/util/file.c src/util/file.h \
	src/util/identity.c src/util/identity.h \
	src/util/json.c src/util/json.h \
	src/util/log.c src/util/log.h \
	src/util/macros.h \
	src/util/map.c src/util/map.h \
	src/util/mem.c src/util/mem.h \
	src/util/mem_exhausted.c \
	src/util/output.c src/util/output.h \
	src/util/process.c src/util/process.h \
	src/util/process_state.c src/util/process_state.h \
	src/util/record.c src/util/record.h \
	src/util/record_expand.h \
	src/util/record_structs.h \
	src/util/record_types.h \
	src/util/text.c src/util/text.h \
	src/util/timer.c src/util/timer.h \
	src/util/watch.c src/util/watch.h \
	src/util/wire.c src/util/wire.h
