/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Python's own frames, as py-spy finds them. */
#ifndef PMIX_FAB_STACKS_PYTHON_H
#define PMIX_FAB_STACKS_PYTHON_H

#include "stacks/capture.h"

enum python_outcome {
	PYTHON_NOT_SEEN,
	PYTHON_LACKS_PY_SPY,
	PYTHON_PY_SPY_FAILED,
	PYTHON_READ,
};

/* Replaces the stacks, which are by thread, of those that run Python. The
 * outcome is kept up to date, since time may run out while py-spy runs. */
void python_replace_stacks(const struct capture *process, char **stacks,
			   enum python_outcome *outcome);

#endif
