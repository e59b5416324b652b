# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_PMIX_INTERNALS: the headers that src/host/internals.c needs. OpenPMIx
# installs them for PRRTE, and they name its public ones from its prefix.
AC_DEFUN([FAB_PMIX_INTERNALS], [
fab_pmix_include=`$PKG_CONFIG --variable=includedir pmix`
for fab_dir in pmix pmix/src/include ..; do
	PMIX_CFLAGS="$PMIX_CFLAGS -idirafter $fab_pmix_include/$fab_dir"
done
fab_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $PMIX_CFLAGS $HWLOC_CFLAGS $EVENT_CFLAGS"
AC_CHECK_HEADER([src/server/pmix_server_ops.h], [],
	[AC_MSG_ERROR([OpenPMIx's development headers are missing from
$fab_pmix_include/pmix, or do not compile (see config.log).
Install the OpenPMIx that PRRTE or Open MPI 5 could be built against.])],
	[#include "src/include/pmix_config.h"])
CPPFLAGS=$fab_saved_cppflags
])
