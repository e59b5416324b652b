/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cuts a rank's bytes into messages. PMI-1 has lines that begin with "cmd=",
 * and for spawn, blocks of lines from "mcmd=" to "endcmd". PMI-2 puts a length
 * of six characters first. A PMI-2 client opens with a PMI-1 line, so each
 * message is judged by its own first byte.
 */
#ifndef PMIX_FAB_PMI_PROTOCOL_FRAMER_H
#define PMIX_FAB_PMI_PROTOCOL_FRAMER_H

#include "util/wire.h"

#define PMI2_LENGTH_BYTES 6

enum pmi_form {
	PMI_FORM_LINE,
	PMI_FORM_BLOCKS,
	PMI_FORM_COUNTED,
};

/* Starts zeroed. */
struct framer {
	struct writer text;
	enum pmi_form form;
	size_t line_start;
	/* Of a counted message, with its length; 0 until that is known. */
	size_t size;
	uint32_t blocks, blocks_due;
};

/*
 * Takes bytes from `in` up to the end of a message, and returns its text, which
 * the caller frees; `form` is then that message's. Returns NULL when it needs
 * more, or after setting `why`.
 */
char *framer_feed(struct framer *framer, struct reader *in, const char **why);

void framer_clear(struct framer *framer);

#endif
