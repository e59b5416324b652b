#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Where ranks run, and which devices are near them.
# cluster: --nodes 2 --real-cpus

load helper
load dynamic

teardown() {
	common_teardown
	rm -rf /run/pmix_fab /etc/slurm/plugstack.conf
}

# package NUMBER: it has that one CPU, its own memory, and one RDMA device.
package() {
	local mask=0x$((1 << $1)) sets

	sets="cpuset='$mask' complete_cpuset='$mask'"
	sets+=" nodeset='$mask' complete_nodeset='$mask' os_index='$1'"
	cat <<-EOF
		<object type='Package' $sets>
		<object type='NUMANode' $sets local_memory='1073741824'/>
		<object type='Core' $sets><object type='PU' $sets/></object>
		<object type='Bridge' bridge_type='0-1' depth='0' bridge_pci='000$1:[00-00]'>
		<object type='PCIDev' pci_busid='000$1:00:01.0' pci_type='0200 [1d0f:efa0] [1d0f:efa0] 00'>
		<object type='OSDev' name='rdmap$1' osdev_type='3'>
		<info name='NodeGUID' value='0000:0000:0000:000$1'/>
		<info name='SysImageGUID' value='0000:0000:0000:000$1'/>
		</object></object></object></object>
	EOF
}

two_packages() {
	local sets='' name

	for name in {,complete_,allowed_}{cpuset,nodeset}; do
		sets+=" $name='0x3'"
	done
	tr "'" '"' <<-EOF
		<?xml version='1.0' encoding='UTF-8'?>
		<!DOCTYPE topology SYSTEM 'hwloc2.dtd'>
		<topology version='2.0'>
		<object type='Machine' os_index='0'$sets>
		$(package 0)
		$(package 1)
		</object>
		</topology>
	EOF
}

@test "each rank's CPUs are those that Slurm bound it to" {
	over_both passes 4 -N2 --overcommit --cpu-bind=threads \
		pmix_locality binding topology
	passes 2 -N1 --overcommit --cpu-bind=none pmix_locality binding
}

@test "package rank and nearest device follow the binding" {
	taskset 3 nproc | grep -qx 2 || skip "it needs CPUs 0 and 1"
	two_packages >topology.xml
	rm -rf /run/pmix_fab
	cluster-conf --mpi-conf "PMIxEnv=HWLOC_XMLFILE=$PWD/topology.xml"
	allocated "-N1 -n2" -n3 --overcommit --cpu-bind=map_cpu:1,0,1 \
		pmix_locality binding nearest
	expect_ranks 3
	expect_line "0: package rank 0, nearest of 2 is rdmap1"
	expect_line "1: package rank 0, nearest of 2 is rdmap0"
	expect_line "2: package rank 1, nearest of 2 is rdmap1"
}

@test "an OpenPMIx that knows no device distances is not sent them" {
	needs_conda
	taskset 3 nproc | grep -qx 2 || skip "it needs CPUs 0 and 1"
	build_with openmpi4 old_sum mpi_sum
	two_packages >topology.xml
	rm -rf /run/pmix_fab
	cluster-conf --mpi-conf "PMIxEnv=HWLOC_XMLFILE=$PWD/topology.xml"
	allocated "-N1 -n2" -n2 --overcommit --cpu-bind=map_cpu:1,0 ./old_sum
	expect_clean 2
}

@test "the topology is shared in memory on request" {
	cluster-conf --mpi-conf PMIxShareServerTopology=yes
	passes 2 -N2 pmix_locality topology shared
	passes 2 -N1 --overcommit mpi_sum
}

# delay_second_task SECONDS
delay_second_task() {
	cc -shared -fPIC -o delay.so -x c - <<-EOF
		#include <slurm/spank.h>
		#include <unistd.h>
		SPANK_PLUGIN(delay, 1)
		int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
		{
			int id = 0;
			spank_get_item(spank, S_TASK_ID, &id);
			sleep(id == 1 ? $1 : 0);
			return 0;
		}
	EOF
	echo "required $PWD/delay.so" >/etc/slurm/plugstack.conf
}

@test "a task that starts late has its CPUs too" {
	delay_second_task 5
	passes 3 -N1 --overcommit --cpu-bind=threads pmix_locality binding
	SLURM_PMIX_TIMEOUT=2 step -N1 -n2 --overcommit pmix_locality binding
	expect_failure
	expect_line "pmix_fab: n1: ranks have waited 2 s in PMIx_Init for the task of rank 1"
}
