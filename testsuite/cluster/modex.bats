#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Getting other ranks' values: by direct modex, with no fence before, and again.
# cluster: --nodes 4
# transports: tcp fabric

load helper

@test "every rank gets every other's value" {
	step -N4 -n8 -m cyclic pmix_modex 1000
	expect_clean 8
}

@test "values of 2 MB" {
	step -N3 -n3 pmix_modex $((2 << 20))
	expect_clean 3
}

@test "a request is held until its target commits" {
	step -N4 -n8 pmix_modex 1000 held
	expect_clean 8
}

@test "special ranks and unknown jobs are refused" {
	step -N2 -n4 pmix_modex 100 special
	expect_ranks 4
}

# in_each_store RANKS SRUN-ARGUMENT...
in_each_store() {
	passes "$@"
	PMIX_MCA_gds="hash" passes "$@"
}

@test "a key that is put again is new for a rank that was never read" {
	in_each_store 16 -N2 pmix_reads unread
}

@test "and for one that was, with OpenPMIx 4" {
	[[ $(pkg-config --modversion pmix) == 4.2* ]] ||
		skip "a client without OpenPMIx 4.2's shared store keeps what it has read, under any launcher"
	passes 4 -N2 pmix_reads again
}

@test "a value that is put again while others read it is never a mix" {
	[[ $(pkg-config --modversion pmix) == 4.2* ]] || skip "only OpenPMIx 4.2 has the shared store"
	passes 4 -N1 pmix_rewrite 50000 300
}

@test "a refresh brings the latest value" {
	in_each_store 4 -N2 pmix_reads refresh
}

@test "keys keep to their scope" {
	in_each_store 4 -N2 pmix_reads scopes
}

@test "a read waits for a later commit" {
	in_each_store 4 -N2 pmix_reads later
	in_each_store 4 -N2 pmix_reads patient
}

@test "a read needs no rank" {
	in_each_store 4 -N2 pmix_reads anyone
	in_each_store 4 -N2 pmix_reads unfenced
}

@test "a task's second program reads none of the first one's values under its library's keys" {
	local collect

	for collect in collect ''; do
		step -N2 -n4 sh -c "pmix_rounds 100 $collect >/dev/null && pmix_rounds 200 $collect"
		expect_clean 4
	done
}
