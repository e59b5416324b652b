# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_SLURM: find Slurm's private headers and the release that will load us.
#
# Slurm loads only plugins built for its own major, minor and micro number.
# The structures are the same within a major.minor release, so the headers come
# from any source tree of that release and the number from the installed Slurm.
AC_DEFUN([FAB_SLURM], [
AC_ARG_WITH([slurm-source],
	[AS_HELP_STRING([--with-slurm-source=DIR],
		[an unpacked Slurm source tree (required)])])
AC_ARG_WITH([slurm],
	[AS_HELP_STRING([--with-slurm=PREFIX],
		[where Slurm is installed @<:@/usr, then /usr/local@:>@])])
AC_ARG_WITH([slurm-plugindir],
	[AS_HELP_STRING([--with-slurm-plugindir=DIR],
		[where to install mpi_pmix_fab.so @<:@LIBDIR/slurm@:>@])],
	[slurmplugindir=$withval], [slurmplugindir='${libdir}/slurm'])
AC_SUBST([slurmplugindir])

AC_MSG_CHECKING([for Slurm's source tree])
AS_CASE([$with_slurm_source], [""|yes|no],
	[AC_MSG_ERROR([--with-slurm-source=DIR is required.
DIR is the unpacked source of the installed Slurm; it need not be configured.
On Debian, "apt-get source slurm-wlm" makes one.])])
AS_IF([test ! -f "$with_slurm_source/META" ||
       test ! -f "$with_slurm_source/src/slurmd/slurmstepd/slurmstepd_job.h"],
	[AC_MSG_ERROR([$with_slurm_source is not a Slurm source tree:
it lacks META or src/slurmd/slurmstepd/slurmstepd_job.h.])])
SLURM_SOURCE=`cd "$with_slurm_source" && pwd`
fab_source_release=`$AWK '/^ *Major:/ { major = $[]2 } /^ *Minor:/ { minor = $[]2 }
	END { printf "%d.%02d", major, minor }' "$SLURM_SOURCE/META"`
AC_MSG_RESULT([$SLURM_SOURCE ($fab_source_release)])
AC_SUBST([SLURM_SOURCE])

AC_MSG_CHECKING([for the installed Slurm])
fab_version_h=
for fab_prefix in ${with_slurm:-/usr /usr/local}; do
	AS_IF([test -f "$fab_prefix/include/slurm/slurm_version.h"],
	      [fab_version_h=$fab_prefix/include/slurm/slurm_version.h; break])
done
AS_IF([test -z "$fab_version_h"],
	[AC_MSG_ERROR([slurm/slurm_version.h is not in ${with_slurm:-/usr or /usr/local}.
Install libslurm-dev (Debian) or slurm-devel (RPM), or name Slurm's prefix
with --with-slurm=PREFIX.])])
fab_number=`sed -n 's/^.define SLURM_VERSION_NUMBER *\(0x@<:@0-9a-fA-F@:>@*\).*/\1/p' "$fab_version_h"`
AS_IF([test -z "$fab_number"],
	[AC_MSG_ERROR([$fab_version_h does not define SLURM_VERSION_NUMBER.])])
fab_release=`printf '%d.%02d' $((fab_number >> 16)) $((fab_number >> 8 & 255))`
SLURM_RELEASE=$fab_release.$((fab_number & 255))
AC_MSG_RESULT([$SLURM_RELEASE])
AS_IF([test "$fab_release" != "$fab_source_release"],
	[AC_MSG_ERROR([the installed Slurm is $SLURM_RELEASE, but $SLURM_SOURCE
is the source of Slurm $fab_source_release. Give --with-slurm-source a tree of Slurm $fab_release.])])
AS_IF([test $((fab_number)) -lt $((0x160500))],
	[AC_MSG_ERROR([Slurm $SLURM_RELEASE is too old: 22.05 or later is needed.])])
AC_SUBST([SLURM_RELEASE])
AC_DEFINE_UNQUOTED([BUILT_FOR_SLURM], ["$SLURM_RELEASE"],
	[The Slurm release that can load the plugin.])
AC_DEFINE_UNQUOTED([SLURM_PREFIX], ["$fab_prefix"], [Where Slurm is installed.])

# For pmix-fab-forward. The plugin itself takes Slurm's functions from its host.
: ${SLURM_LIBS=-lslurm}
AS_IF([test "$fab_prefix" != /usr],
	[for fab_libdir in "$fab_prefix/lib" "$fab_prefix/lib64"; do
		AS_IF([test -e "$fab_libdir/libslurm.so"],
		      [SLURM_LIBS="-L$fab_libdir -Wl,-rpath,$fab_libdir -lslurm"])
	done])
AC_SUBST([SLURM_LIBS])

# Only this header comes from the installed Slurm, ahead of the source tree's.
AC_CONFIG_LINKS([slurm-include/slurm/slurm_version.h:$fab_version_h])
AC_C_BIGENDIAN([AC_DEFINE([SLURM_BIGENDIAN], [1],
	[Define on big-endian machines, for Slurm's headers.])], [:], [:], [:])
])
