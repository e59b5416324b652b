# SPDX-License-Identifier: GPL-2.0-or-later
#
#   rpmbuild -tb pmix_fab-VERSION.tar.gz --define 'slurm_source DIR' [OPTION]...
#
# DIR is the unpacked source of the installed Slurm. With no option, that Slurm
# comes from the RPMs of its own spec, and OpenPMIx from pkg-config.
#
#   --with ohpc                   Slurm is OpenHPC's
#   --define 'slurm_prefix DIR'   Slurm is installed there, and not by RPM
#   --define 'pmix_source DIR'    build OpenPMIx from this unpacked source

%bcond_with ohpc

%{!?slurm_source: %{error:define slurm_source as Slurm's unpacked source tree}}

%if %{defined slurm_prefix}
%global slurm_version %(%{slurm_prefix}/bin/sinfo --version | sed 's/.* //; s/-.*//')
%{!?slurm_plugindir: %global slurm_plugindir %(dirname "$(find -L %{slurm_prefix}/lib* -name mpi_pmi2.so | head -n 1)")}
%else
%global slurm_package slurm%{?with_ohpc:-ohpc}
%global slurm_devel slurm-devel%{?with_ohpc:-ohpc}
%{!?slurm_version: %global slurm_version %(rpm --dbpath %{_dbpath} -q --qf '%%{VERSION}' %{slurm_devel} | grep '^[0-9]' || echo 0)}
%{!?slurm_plugindir: %global slurm_plugindir %{_libdir}/slurm}
%endif

# Our copy of OpenPMIx is for no other package, and may equal the system's.
%global __provides_exclude_from ^(%{_libdir}/%{name}|%{slurm_plugindir})/
# Slurm's library comes with its package, under one of several names, or with none.
%global __requires_exclude ^lib(pmix|slurm)\\.so
%global _build_id_links none
%global __brp_check_rpaths %{nil}

Name:           pmix_fab
Version:        0.2.0
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        Slurm MPI plugin for PMIx and PMI over libfabric
License:        GPL-2.0-or-later AND BSD-3-Clause-Open-MPI
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make
%if 0%{?suse_version}
BuildRequires:  glibc-devel-static
%else
BuildRequires:  glibc-static
%endif
BuildRequires:  pkgconfig(check) pkgconfig(libdw) pkgconfig(hwloc) pkgconfig(libevent_core)
BuildRequires:  pkgconfig(libefa) pkgconfig(libibverbs) pkgconfig(libsodium)
BuildRequires:  pkgconfig(json-c)
# configure looks for libfabric and OpenPMIx, which sites also have in /opt.
%if %{defined pmix_source}
BuildRequires:  perl
%endif
%if %{defined slurm_package}
BuildRequires:  %{slurm_devel} >= 22.05
# Slurm loads only plugins that were built for its own release.
Requires:       %{slurm_package} = %{slurm_version}
%endif
Provides:       bundled(pmix)
Recommends:     libfabric libibverbs

%description
With srun --mpi=pmix_fab, the ranks of a job find each other through OpenPMIx,
PMI-1 or PMI-2. The nodes exchange that data over libfabric, or over TCP where
there is no fabric. Ranks can publish names, connect and spawn, as under mpirun.

%prep
%setup -q

%build
%configure --with-slurm-source=%{slurm_source} \
	%{?slurm_prefix:--with-slurm=%{slurm_prefix}} \
	%{?pmix_source:--with-pmix-source=%{pmix_source}} \
	--with-slurm-plugindir=%{slurm_plugindir} --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install

%files
%license COPYING
%{_bindir}/pmix-fab
%{_libexecdir}/%{name}
%{_libdir}/%{name}
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/pmix-fab
%{slurm_plugindir}/mpi_pmix_fab.so
%{_mandir}/man1/pmix-fab.1*
%{_mandir}/man5/pmix_fab.conf.5*
%{_docdir}/%{name}
