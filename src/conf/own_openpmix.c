/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "conf/own_openpmix.h"

#include <stdlib.h>

#include "util/macros.h"

static const char *const variables[][2] = {
	{ "PMIX_MCA_mca_base_component_path", PKGLIBDIR "/pmix" },
	{ "PMIX_PKGLIBDIR", PKGLIBDIR "/pmix" },
	{ "PMIX_PKGDATADIR", PKGDATADIR "/pmix" },
	/* It has no file of parameters. */
	{ "PMIX_SYSCONFDIR", PKGDATADIR "/pmix" },
	/* Compressing takes longer than sending the bytes does. */
	{ "PMIX_MCA_pcompress", "^zlib,zlibng,lz4,zstd" },
	{ "PMIX_MCA_pcompress_base_silence_warning", "1" },
};

void own_openpmix_use(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		setenv(variables[i][0], variables[i][1], 1);
}
