// SPDX-License-Identifier: GPL-2.0 OR MIT
/* This takes the place of decoder.c and elements.c in a build without OpenCSD. */
#include "lib/base/array.h"
#include "decoder.h"

int ipt_etm_open(struct ipt_etm_decoder **decoder, const struct ipt_etm_unit *unit,
		 struct ipt_etm_client *client)
{
	*decoder = NULL;
	return ipt_fail(
		-ENOPKG,
		"CoreSight trace needs OpenCSD, without which this was built; on Debian, install libopencsd-dev and build again");
}

/* Without a decoder, nobody can call the rest. */
void ipt_etm_feed(struct ipt_etm_decoder *decoder, uint64_t offset, const uint8_t *bytes,
		  uint32_t size)
{
}

void ipt_etm_end(struct ipt_etm_decoder *decoder)
{
}

bool ipt_etm_has_synchronised(const struct ipt_etm_decoder *decoder)
{
	return false;
}

struct ipt_etm_times ipt_etm_times(const struct ipt_etm_decoder *decoder)
{
	return (struct ipt_etm_times){};
}

void ipt_etm_close(struct ipt_etm_decoder *decoder)
{
}
