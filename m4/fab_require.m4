# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_REQUIRE(VARIABLE, PKG-CONFIG-MODULES, NAME, DEBIAN-PACKAGE, RPM-PACKAGE)
#
# Headers are taken as system headers, so that our warnings stop at our code.
# The agent gets no LD_LIBRARY_PATH from a job, so a library's own directory goes
# into the run path, which also serves those that are loaded at run time.
AC_DEFUN([FAB_REQUIRE], [
PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$3 is missing or too old.
Install $4 (Debian, Ubuntu) or $5 (RPM), or add the folder
with its .pc file to PKG_CONFIG_PATH.])])
$1_CFLAGS=`echo " $$1_CFLAGS " | sed 's| -I/usr/include | |g; s| -I| -isystem |g'`
for fab_flag in `$PKG_CONFIG --libs-only-L "$2"`; do
	AS_CASE([$fab_flag], [-L/usr/lib* | -L/lib*], [],
		[RUNPATH_FLAGS="$RUNPATH_FLAGS -Wl,-rpath,${fab_flag@%:@-L}"])
done
AC_SUBST([RUNPATH_FLAGS])
])
