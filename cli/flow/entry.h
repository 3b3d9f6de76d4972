/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A crash log can lack the code for the start of a stream, and libipt begins only at a PSB. */
#ifndef IPT_ENTRY_H
#define IPT_ENTRY_H

#include "lib/store/capture.h"

/* In a copy of the stream's bytes, makes those before its entry a PSB+ that leads there. */
void entry_rewrite(const struct ipt_stream *stream, uint8_t *bytes);

#endif
