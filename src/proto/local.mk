noinst_LIBRARIES += libproto.a
libproto_a_SOURCES = \
	src/proto/control.c src/proto/control.h \
	src/proto/envelope.c src/proto/envelope.def src/proto/envelope.h \
	src/proto/head_address.c src/proto/head_address.h \
	src/proto/hook.c src/proto/hook.def src/proto/hook.h \
	src/proto/messages.c src/proto/messages.def src/proto/messages.h \
	src/proto/pmi_port.c src/proto/pmi_port.h \
	src/proto/start_times.c src/proto/start_times.h \
	src/proto/status_request.c src/proto/status_request.h \
	src/proto/tool_file.c src/proto/tool_file.h
# Also for a target that is made by name, which skips BUILT_SOURCES.
$(libproto_a_OBJECTS): commit.h
