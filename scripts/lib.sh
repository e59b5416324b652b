# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the scripts share: installing packages, fetching Slurm's source and
# building. They write to the cache directory only, never to the checkout.

CHECKOUT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CACHE=${PMIX_FAB_CACHE:-/var/cache/pmix_fab}

# Options for configure that this system needs.
SITE_OPTIONS=()

# Exported, since the scripts that these run get the path below.
MICROMAMBA=$(command -v "${MICROMAMBA:-micromamba}") || true
export MICROMAMBA

# Debian's own tools, whatever else the caller has on the path.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022

say() {
	echo "== $*" >&2
}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Print the comment that opens the calling script.
usage() {
	sed -n '4,/^[^#]/s/^# \?//p' "$0"
}

# become_root "$@": run this script again under sudo, unless we are root.
become_root() {
	((EUID != 0)) || return 0
	command -v sudo >/dev/null ||
		die "run this as root: it installs packages and makes namespaces"
	say "This needs root, to install packages and to make namespaces"
	exec sudo --preserve-env=PMIX_FAB_CACHE,PMIX_FAB_SLURM_SOURCE "$0" "$@"
}

debian_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

codename_of() {
	case $1 in
	11 | bullseye) echo bullseye ;;
	12 | bookworm) echo bookworm ;;
	13 | trixie) echo trixie ;;
	14 | forky) echo forky ;;
	*) die "unknown Debian release '$1'; use 11, 12, 13 or forky" ;;
	esac
}

# locked NAME COMMAND...: one at a time among all scripts on this system.
locked() {
	local lock

	mkdir -p "$CACHE/lock"
	exec {lock}>"$CACHE/lock/$1"
	flock "$lock"
	"${@:2}" {lock}>&-
	exec {lock}>&-
}

# quietly COMMAND...: show the output only if the command fails.
quietly() {
	local output

	output=$("$@" 2>&1 </dev/null) && return
	tail -n 60 <<<"$output" >&2
	die "failed: $*"
}

# package_group NAME...: the packages that scripts/packages lists under NAME.
# Debian 11 gets a newer Slurm and bats instead of its packages.
package_group() {
	local group edits=''

	[[ $(debian_release) != bullseye ]] || edits='/slurm/d; /^bats$/d; s/^mariadb-.*/&-10.5/'
	for group; do
		sed -n "s/^$group: *//p" "$CHECKOUT/scripts/packages"
	done | xargs -n 1 | sed "$edits"
}

# Packages start and enable their daemons through these four commands, so dpkg
# gets a path on which they do nothing.
apt_install() {
	local inert=$CACHE/inert name

	mkdir -p "$inert"
	for name in invoke-rc.d update-rc.d deb-systemd-{helper,invoke}; do
		ln -sf /bin/true "$inert/$name"
	done
	# One stale repository need not stop us: the next command decides.
	apt-get update &>/dev/null </dev/null || true
	DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes \
		--no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 \
		-o DPkg::Path="$inert:$PATH" "$@"
}

# install_packages GROUP...: say which packages are missing, then install them.
install_packages() {
	local missing

	command -v apt-get >/dev/null || die "this needs Debian 12 or 13"
	mapfile -t missing < <(package_group "$@" | grep -vxFf <(
		dpkg-query -Wf '${db:Status-Status} ${Package}\n' |
			sed -n 's/^installed //p'
	))
	((${#missing[@]})) || return 0
	say "Installing these Debian $(debian_release) packages, without" \
		"starting or enabling a daemon:"
	echo "${missing[*]}" | fmt | sed 's/^/   /' >&2
	locked apt apt_install "${missing[@]}"
}

# apt_of RELEASE TYPE DIR ARG...: run apt-get in DIR, on a private copy of the
# system's sources that is turned into that release, and into deb or deb-src.
apt_of() {
	local work=$3 file apt

	mkdir -p "$work"/{sources,lists/partial}
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
		[[ -f $file ]] || continue
		sed -E "s/^deb\s/$2 /; s/^Types:.*/Types: $2/; s/$(debian_release)/$1/g" \
			"$file" >"$work/sources/${file##*/}"
	done
	apt=(env -C "$work" apt-get -o Dir::Etc::SourceList=/dev/null
		-o Dir::Etc::SourceParts="$work/sources"
		-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
	"${apt[@]}" update &>/dev/null </dev/null || true
	quietly "${apt[@]}" "${@:4}"
}

# fetch_source PACKAGE TARGET [RELEASE]: unpack the upstream source in Debian's
# package, of this release or another.
fetch_source() {
	local target=$2 work=$2.partial

	[[ ! -d $target ]] || return 0
	say "Fetching the source of $1 into $target"
	rm -rf "$work"
	mkdir -p "$work/tree"
	(apt_of "${3:-$(debian_release)}" deb-src "$work" source --download-only "$1") ||
		die "for Slurm, name an unpacked tree in PMIX_FAB_SLURM_SOURCE instead"
	tar -xf "$work/$1"_*.orig.tar.?z -C "$work/tree" \
		--strip-components=1 --no-same-owner
	# Debian's tarball of OpenPMIx does not compile without its patches.
	if [[ $1 == pmix ]]; then
		rm -r "$work/tree"
		quietly dpkg-source --no-check --extract "$work/$1"_*.dsc "$work/tree"
	fi
	mv "$work/tree" "$target"
	rm -rf "$work"
}

# Debian 11's Slurm and OpenPMIx are too old. Do as a site would, with those of
# Debian 12: install Slurm in /opt, and have our build make OpenPMIx.
set_up_own_slurm() {
	local prefix=/opt/slurm work=$CACHE/slurm-build pmix=$CACHE/pmix-source

	SLURM_SOURCE=$CACHE/slurm-source
	fetch_source slurm-wlm "$SLURM_SOURCE" bookworm
	fetch_source pmix "$pmix" bookworm
	SITE_OPTIONS=(--with-slurm="$prefix" --with-pmix-source="$pmix")
	[[ ! -e /usr/sbin/slurmd ]] || return 0
	say "Building Slurm in $prefix"
	mkdir -p "$work" /etc/slurm
	# The test cluster's nodes share a munged, which sees each credential again.
	quietly env -C "$work" "$SLURM_SOURCE/configure" --prefix=$prefix \
		--sysconfdir=/etc/slurm --disable-static --disable-debug --without-pmix \
		--enable-multiple-slurmd CFLAGS=-O0
	quietly make -C "$work" -j "$(nproc)" install
	rm -r "$work"
	ln -s $prefix/bin/* /usr/bin
	ln -s $prefix/sbin/* /usr/sbin
}

# Debian 11's gives the tests no folders of their own.
set_up_own_bats() {
	local work=$CACHE/bats

	! dpkg --compare-versions "$(dpkg-query -Wf '${Version}' bats 2>/dev/null)" ge 1.8 || return 0
	apt_of bookworm deb "$work" download bats
	quietly dpkg --install "$work"/bats_*.deb
}

# set_up GROUP...: install what building needs, and those groups of packages.
# Set SLURM_SOURCE.
set_up() {
	local version

	if [[ $(debian_release) == bullseye ]]; then
		install_packages build own-slurm "$@"
		set_up_own_slurm
		set_up_own_bats
		return
	fi
	install_packages build "$@"
	SLURM_SOURCE=${PMIX_FAB_SLURM_SOURCE-}
	[[ ! $SLURM_SOURCE ]] || return 0
	version=$(dpkg-query -Wf '${source:Upstream-Version}' libslurm-dev)
	SLURM_SOURCE=$CACHE/slurm-$version
	locked slurm-source fetch_source slurm-wlm "$SLURM_SOURCE"
}

# create_conda_environment NAME PACKAGE...
create_conda_environment() {
	local prefix=$CACHE/conda/$1

	! cmp -s "$prefix/complete" - <<<"${*:2}" || return 0
	say "Installing conda-forge's ${*:2} into $prefix"
	rm -rf "$prefix"
	quietly "$MICROMAMBA" create --yes --root-prefix "$CACHE/conda/root" \
		--prefix "$prefix" --override-channels --channel conda-forge "${@:2}"
	echo "${*:2}" >"$prefix/complete"
}

# Those two releases of Open MPI come with OpenPMIx 4.2.8 and 5.0.3.
create_conda_environments() {
	local spec

	for spec in impi:impi_rt 'mpich:mpich>=5' mvapich:mvapich openmpi4:openmpi=4.1.6 \
		pmix4.2:openmpi=5.0.2 pmix5.0:openmpi=5.0.5 'pmix:libpmix>=6' \
		apptainer:apptainer libfabric:libfabric=2.6; do
		create_conda_environment "${spec%%:*}" "${spec#*:}"
	done
	create_conda_environment torch pytorch-cpu py-spy 'libblas=*=*openblas'
}

# use_conda_pmix NAME: configure and the tests take that environment's OpenPMIx,
# and nothing else of it.
use_conda_pmix() {
	[[ -e ${PMIX_FAB_CONDA-}/$1/lib/pkgconfig/pmix.pc ]] ||
		die "conda-forge's OpenPMIx needs micromamba, and is pmix4.2 or pmix5.0"
	export PKG_CONFIG_PATH=$CACHE/pkgconfig/$1
	mkdir -p "$PKG_CONFIG_PATH"
	ln -sf "$PMIX_FAB_CONDA/$1/lib/pkgconfig/pmix.pc" "$PKG_CONFIG_PATH"
}

# Where micromamba is, install other MPIs and libraries for the tests, and set PMIX_FAB_CONDA.
set_up_conda() {
	[[ ! ${PMIX_FAB_CONDA-} && $MICROMAMBA ]] || return 0
	export PMIX_FAB_CONDA=$CACHE/conda
	locked conda create_conda_environments
}

# Bring our copy of the checkout up to date. Building from a copy leaves no
# files of root's in the checkout, and lets several releases build at once.
copy_sources() {
	mkdir -p "$SOURCES"
	rsync --recursive --links --perms --times --chmod=a+rX --delete-after \
		--exclude=/.git --filter=':- .gitignore' "$CHECKOUT/" "$SOURCES"
	if git -c safe.directory='*' -C "$CHECKOUT" rev-parse --short=7 HEAD >"$SOURCES/COMMIT.new" 2>/dev/null; then
		mv "$SOURCES/COMMIT.new" "$SOURCES/COMMIT"
	fi
	quietly env -C "$SOURCES" autoreconf --install
}

# configure_build NAME [OPTION]...: set SOURCES, BUILD and PREFIX, and
# configure unless that was done with the same options.
configure_build() {
	local work options

	work=$CACHE/build/$(sha256sum <<<"$CHECKOUT" | cut -c 1-8)
	SOURCES=$work/sources BUILD=$work/$1 PREFIX=$work/$1/install
	options=(--with-slurm-source="$SLURM_SOURCE" --prefix="$PREFIX"
		--with-slurm-plugindir="$PREFIX/lib/slurm" "${SITE_OPTIONS[@]}" "${@:2}")

	locked "sources-${work##*/}" copy_sources
	if ! cmp -s "$BUILD/options" - <<<"${options[*]}"; then
		rm -rf "$BUILD"
		mkdir -p "$BUILD"
		quietly env -C "$BUILD" "$SOURCES/configure" "${options[@]}"
		echo "${options[*]}" >"$BUILD/options"
	fi
}

# run_make [TARGET]...
run_make() {
	quietly make --silent -C "$BUILD" -j "$(nproc)" LIBTOOLFLAGS=--silent "$@"
}

# run_part TALLIES COMMAND...: run a command whose last line is a tally of tests,
# and add that line to the file TALLIES. Any other failure counts as one test.
run_part() {
	local tallies=$1 log tally status=0

	log=$(mktemp)
	"${@:2}" 2>&1 </dev/null | tee "$log" || status=$?
	tally=$(sed -nE '${/^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/p}' "$log")
	rm "$log"
	echo "$tally" >>"$tallies"
	if ((status)) && [[ ! $tally || $tally == *' 0 failed'* ]]; then
		echo "0 passed, 1 failed, 0 skipped" >>"$tallies"
	fi
}

# Add up the tallies on the standard input, and fail if a test did.
sum_tallies() {
	awk '{ passed += $1; failed += $3; skipped += $5 } END {
		printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
		exit failed > 0
	}'
}
