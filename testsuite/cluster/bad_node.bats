#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# pmix-fab check finds the one node of 8 whose network is at fault.
# cluster: --nodes 8

load helper
load harm

check_all() {
	ASAN_OPTIONS=detect_leaks=0 STEP_SECONDS=60 step -N8 -n8 pmix-fab check "$@"
}

# blames_n3 REGEX: for that, and no other node for anything.
blames_n3() {
	check_all
	expect_match "^(WARN|FAIL) +network +n3: .*$1"
	refute_match '^(WARN|FAIL) +[a-z]+ +(n3,|n[^3][0-9n,]*:)'
	expect_match "To fix: "
}

# set_mtu MTU: on all nodes, and their ports of the bridge.
set_mtu() {
	local i

	for i in {1..8}; do
		on-node "n$i" ip link set eth0 mtu "$1"
		ip link set "n$i" mtu "$1"
	done
}

@test "a healthy cluster passes, and the JSON has each node's figures" {
	check_all --json
	expect_status 0
	jq -e 'all(.findings[]; .grade == "ok") and (.nodes | length == 8 and
		all(.mtu == 1500 and .in.passed == 4 and .out.kbit_per_s > 0))' <<<"$output"
}

@test "a link of 5 Mbit/s" {
	afterwards on-node n3 tc qdisc del dev eth0 root
	on-node n3 tc qdisc add dev eth0 root tbf rate 5mbit burst 10k latency 50ms
	blames_n3 "TCP carries [0-9]\.[0-9] Mbit/s from it to other nodes, where [0-9]+ is usual"
}

@test "a switch port without jumbo frames" {
	afterwards set_mtu 1500
	set_mtu 9000
	ip link set n3 mtu 1500
	# The kernel would pass a burst of segments whole.
	block n3 'iifname eth0 meta length > 1500 drop'
	blames_n3 "none of the full MTU"
}

@test "a node with another MTU" {
	afterwards on-node n3 ip link set eth0 mtu 1500
	on-node n3 ip link set eth0 mtu 1400
	blames_n3 "its MTU is 1400, and the usual one 1500"
}

@test "a link that has come up at a lower speed" {
	echo 1000 >speed
	on-node n3 mount --bind "$PWD/speed" /sys/class/net/eth0/speed
	afterwards on-node n3 umount /sys/class/net/eth0/speed
	blames_n3 "its link is up at 1000 Mbit/s, and the usual one at 10000"
}

@test "a node that drops connections from other nodes" {
	block n3 'ip saddr != 192.0.2.254 iifname eth0 tcp flags == syn drop'
	blames_n3 "to it from other nodes, no connection can be made"
}

@test "a node that loses packets" {
	block n3 'ip saddr != 192.0.2.254 iifname eth0 numgen random mod 10 == 0 drop'
	blames_n3 "(Mbit/s|packets) to it from other nodes"
}

@test "as a health check it is quiet, and drains a broken node" {
	bounded on-node n2 pmix-fab check --quiet
	expect_status 0
	[[ ! $output ]]
	hide n2 "$(libpmix_path)"
	afterwards scontrol update NodeName=n2 State=RESUME
	bounded on-node n2 "$BATS_TEST_DIRNAME/../../examples/health-check"
	expect_status 1
	[[ $(sinfo --noheader --nodes n2 --format '%T %E') == "drain"*" pmix_fab: programs the agent does not start"* ]]
}
