/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What Slurm looks for in an MPI plugin. slurmctld, slurmd, slurmstepd and srun
 * all load it, so the work is done elsewhere: by an agent that slurmstepd
 * starts, and a head that srun starts.
 */
#include "conf/build.h"
#include "plugins/mpi/pmix/client.h"
#include "plugins/mpi/pmix/conf.h"
#include "plugins/mpi/pmix/pmi_port_holder.h"
#include "plugins/mpi/pmix/stepd.h"
#include "proto/control.h"

#pragma GCC visibility push(default)

const char plugin_name[] =
	PLUGIN_NAME_START BUILD_NAME " for Slurm " BUILT_FOR_SLURM;
const char plugin_type[] = "mpi/pmix_fab";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;
/* "PFAB": Slurm checks for no collision, so stay far from its own numbers. */
const uint32_t plugin_id = 0x50464142;

int init(void);
void fini(void);
void *mpi_p_client_prelaunch(const mpi_step_info_t *info, char ***env);
int mpi_p_client_fini(void *state);
int mpi_p_slurmstepd_prefork(const stepd_step_rec_t *record, char ***env);
int mpi_p_slurmstepd_task(const mpi_task_info_t *task, char ***env);
void mpi_p_conf_options(s_p_options_t **options, int *count);
void mpi_p_conf_set(s_p_hashtbl_t *table);
s_p_hashtbl_t *mpi_p_conf_get(void);
conf_list_t mpi_p_conf_get_printable(void);

#pragma GCC visibility pop

int init(void)
{
	client_init();
	return SLURM_SUCCESS;
}

void fini(void)
{
	pmi_port_holder_stop();
	stepd_finish();
	client_cleanup();
	conf_clear();
}

void *mpi_p_client_prelaunch(const mpi_step_info_t *info, char ***env)
{
	return client_start(info, env);
}

int mpi_p_client_fini(void *state)
{
	return client_finish(state);
}

int mpi_p_slurmstepd_prefork(const stepd_step_rec_t *record, char ***env)
{
	return stepd_start(record, env);
}

int mpi_p_slurmstepd_task(const mpi_task_info_t *task, char ***env)
{
	return stepd_prepare_task(task, env);
}

void mpi_p_conf_options(s_p_options_t **options, int *count)
{
	conf_declare(options, count);
}

void mpi_p_conf_set(s_p_hashtbl_t *table)
{
	conf_store(table);
	if (running_in_slurmd() && conf_switch(SETTING_PMI))
		pmi_port_holder_start();
}

s_p_hashtbl_t *mpi_p_conf_get(void)
{
	return conf_export();
}

conf_list_t mpi_p_conf_get_printable(void)
{
	return conf_printable();
}
