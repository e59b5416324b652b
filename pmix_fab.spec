# SPDX-License-Identifier: GPL-2.0-or-later
#
# For sites that build Slurm themselves. With its slurm-devel installed:
#   rpmbuild -tb pmix_fab-VERSION.tar.gz --define 'slurm_source DIR'
# DIR is that Slurm's unpacked source.

%{!?slurm_source: %{error:define slurm_source as Slurm's unpacked source tree}}
%{!?slurm_version: %global slurm_version %(rpm -q --qf '%%{VERSION}' slurm-devel)}
%{!?pmix_version: %global pmix_version %(pkg-config --modversion pmix)}
%{!?slurm_plugindir: %global slurm_plugindir %{_libdir}/slurm}

Name:           pmix_fab
Version:        0.1.0
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        Slurm MPI plugin for PMIx and PMI over libfabric
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc glibc-static make
BuildRequires:  pkgconfig(check) pkgconfig(libdw) pkgconfig(hwloc) pkgconfig(libevent_core)
BuildRequires:  pkgconfig(libefa) pkgconfig(libibverbs) pkgconfig(libsodium)
BuildRequires:  pkgconfig(libfabric) >= 1.17
BuildRequires:  pkgconfig(pmix) >= 4.2
BuildRequires:  slurm-devel >= 22.05
# Slurm loads only plugins that were built for its own release.
Requires:       slurm = %{slurm_version}
# The agent uses headers that are private to a release of OpenPMIx.
Requires:       pmix = %{pmix_version}
Recommends:     libfabric libibverbs

%description
With srun --mpi=pmix_fab, the ranks of a job find each other through OpenPMIx,
PMI-1 or PMI-2. The nodes exchange that data over libfabric, or over TCP where
there is no fabric. Ranks can publish names, connect and spawn, as under mpirun.

%prep
%setup -q

%build
%configure --with-slurm-source=%{slurm_source} \
	--with-slurm-plugindir=%{slurm_plugindir} --docdir=%{_docdir}/%{name}
%make_build

%install
%make_install

%files
%license COPYING
%{_bindir}/pmix-fab
%{_libexecdir}/%{name}
%{_datadir}/bash-completion/completions/pmix-fab
%{slurm_plugindir}/mpi_pmix_fab.so
%{_mandir}/man1/pmix-fab.1*
%{_mandir}/man5/pmix_fab.conf.5*
%{_docdir}/%{name}
