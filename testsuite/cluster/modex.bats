#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Getting other ranks' values: by direct modex, with no fence before, and in a row.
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

@test "a rank that reads in order is sent the next values ahead" {
	passes 32 -N2 pmix_scan ahead
}

@test "what is sent ahead keeps to its scope" {
	passes 32 -N2 pmix_scan gaps
}

@test "what was sent ahead can be refreshed" {
	passes 32 -N2 pmix_scan renew
}
