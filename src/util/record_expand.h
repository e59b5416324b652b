/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the file that RECORDS names, and forgets the macros that it used. */
#ifndef CALL
#define CALL(name, request, reply, flags)
#endif

#include RECORDS

#undef RECORDS
#undef CALL
#undef RECORD
#undef ONE
#undef ARRAY
#undef LIST
#undef COLUMN
#undef BYTES
#undef LOCAL
