# SPDX-License-Identifier: GPL-2.0-or-later
#
# For tests that look into a running step. Load it after harm.

# look [OPTION]...: at the first step of the only job.
look() {
	bounded as-user pmix-fab status "$(the_job | sed -n '1s/+.*//; 1p').0" "$@"
	expect_status 0
}

shows() {
	# shellcheck disable=SC2154 # look sets it
	look "${@:2}" >/dev/null && grep -qE -- "$1" <<<"$output"
}

# sees REGEX [OPTION]...: ranks may need a moment to get there.
sees() {
	poll 30 shows "$@" || true
	echo "$output"
	expect_match "$1"
}

finishes() {
	release
	conclude
	expect_clean "$1"
}
