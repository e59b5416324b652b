/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What our programs tell `pmix-fab check` about themselves. */
#ifndef PMIX_FAB_ABOUT_H
#define PMIX_FAB_ABOUT_H

/* The version, " for Slurm " and the release follow in the plugin's name. */
#define PLUGIN_NAME_START "PMIx over libfabric plugin "

/* With this option the agent prints the following, a line each, and exits. */
#define ABOUT_OPTION "--about"

enum about_line {
	ABOUT_VERSION,
	/* What the loaded OpenPMIx calls itself. */
	ABOUT_PMIX,
	/* The release that it was built with, if that is another; else empty.
	 */
	ABOUT_OTHER_PMIX,
	/* Why the kernel does not vouch for a rank; empty if it does. */
	ABOUT_GUARD_PROBLEM,
	ABOUT_LINE_COUNT,
};

#endif
