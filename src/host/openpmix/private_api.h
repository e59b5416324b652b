/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The headers that OpenPMIx installs for PRRTE. */
#ifndef PMIX_FAB_HOST_OPENPMIX_PRIVATE_API_H
#define PMIX_FAB_HOST_OPENPMIX_PRIVATE_API_H

#include "src/include/pmix_config.h"

#include "src/mca/gds/base/base.h"
#include "src/mca/psec/base/base.h"
#include "src/mca/ptl/base/base.h"
#include "src/server/pmix_server_ops.h"

#endif
