/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PMI program that is a job by itself, of one rank. */
#ifndef PMIX_FAB_PMI_SINGLETON_H
#define PMIX_FAB_PMI_SINGLETON_H

#include <event2/event.h>

/* Takes over the connection, and calls `ended` once that is closed. */
void singleton_serve(struct event_base *base, int fd, void (*ended)(void));

#endif
