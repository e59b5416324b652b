/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The headers that OpenPMIx installs for PRRTE. Any release may change them, so
 * they are of use only if internals_match(). Their symbols are weak, so that
 * the agent still loads with a library that lacks one.
 */
#ifndef PMIX_FAB_HOST_PRIVATE_API_H
#define PMIX_FAB_HOST_PRIVATE_API_H

#include "src/include/pmix_config.h"

#include "src/mca/gds/base/base.h"
#include "src/mca/ptl/base/base.h"
#include "src/runtime/pmix_progress_threads.h"
#include "src/server/pmix_server_ops.h"

#pragma weak pmix_bfrops_base_output
#pragma weak pmix_buffer_t_class
#pragma weak pmix_class_init_epoch
#pragma weak pmix_class_initialize
#pragma weak pmix_gds_base_output
#pragma weak pmix_globals
#pragma weak pmix_kval_t_class
#pragma weak pmix_output
#pragma weak pmix_ptl_base
#pragma weak pmix_ptl_base_output
#pragma weak pmix_ptl_send_t_class
#pragma weak pmix_server_get
#pragma weak pmix_server_globals

#if PMIX_VERSION_MAJOR < 5
#pragma weak pmix_output_check_verbosity
#else
#pragma weak pmix_output_info
#endif
#if PMIX_VERSION_MAJOR < 6
#pragma weak pmix_gds_base_modex_unpack_kval
#pragma weak pmix_gds_base_store_modex
#elif PMIX_VERSION_MAJOR >= 7
#pragma weak pmix_ptl_base_post_loopback
#endif

#endif
