/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The headers that OpenPMIx installs for PRRTE. Their symbols are weak, so that
 * with a library that lacks one, the agent can still say what is wrong.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_PRIVATE_API_H
#define PMIX_FAB_HOST_OPENPMIX_PRIVATE_API_H

#include "src/include/pmix_config.h"

#include "src/mca/gds/base/base.h"
#include "src/mca/ptl/base/base.h"
#include "src/runtime/pmix_progress_threads.h"
#include "src/server/pmix_server_ops.h"

#pragma weak pmix_bfrops_base_output
#pragma weak pmix_buffer_t_class
#pragma weak pmix_cb_t_class
#pragma weak pmix_class_init_epoch
#pragma weak pmix_class_initialize
#pragma weak pmix_execute_epilog
#pragma weak pmix_gds_base_output
#pragma weak pmix_globals
#pragma weak pmix_kval_t_class
#pragma weak pmix_output
#pragma weak pmix_ptl_base
#pragma weak pmix_ptl_base_output
#pragma weak pmix_ptl_send_t_class
#pragma weak pmix_server_globals

#if PMIX_VERSION_MAJOR < 5
#pragma weak pmix_output_check_verbosity
#else
#pragma weak pmix_output_info
#endif
#if PMIX_VERSION_MAJOR >= 7
#pragma weak pmix_ptl_base_post_loopback
#endif

#endif
