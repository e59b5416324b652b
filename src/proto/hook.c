/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/hook.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "util/descriptor.h"

#define RECORDS "proto/hook.def"
#include "util/record_types.h"

void hook_put_variable(struct writer *out, enum hook_variable_mode mode,
		       const char *text)
{
	put_record(out, TYPE_OF(hook_variable),
		   &(struct hook_variable){ mode, text });
}

bool hook_send_answer(int stream, const struct hook_answer *answer)
{
	struct writer out = { 0 };
	bool sent;

	put_record(&out, TYPE_OF(hook_answer), answer);
	sent = !out.failed && datagram_send(stream, out.data, out.len, NULL, 0,
					    MSG_DONTWAIT) > 0;
	free(out.data);
	return sent;
}
