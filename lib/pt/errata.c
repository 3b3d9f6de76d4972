// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stddef.h>

#include "errata.h"

static const struct {
	uint32_t family;
	unsigned int errata;
	/* Ends in a 0. */
	uint8_t models[20];
} groups[] = {
	/* Broadwell. */
	{ 6, ERRATUM_BDM64, { 61, 71, 79, 86 } },
	/* Client parts from Skylake to Comet Lake. */
	{ 6, ERRATUM_SKD007 | ERRATUM_SKD022, { 78, 94, 142, 158, 165, 166 } },
	/* Servers from Skylake on. */
	{ 6, ERRATUM_SKD022 | ERRATUM_SKZ84, { 85, 106, 108, 143, 173, 174, 207 } },
	{ 19, ERRATUM_SKD022 | ERRATUM_SKZ84, { 1 } },
	/* Client parts from Cannon Lake to Rocket Lake. */
	{ 6, ERRATUM_SKD022, { 102, 125, 126, 140, 141, 167, 168 } },
	/* Hybrid parts, from Alder Lake on. */
	{ 6, ERRATUM_SKD022, { 151, 154, 170, 172, 181, 183, 186, 189, 191, 197, 198, 204 } },
	/* Atoms, from Goldmont on. */
	{ 6, 0, { 92, 95, 122, 134, 150, 156, 175, 182, 190, 221 } },
};

bool ipt_errata_of(uint32_t family, uint32_t model, unsigned int *errata)
{
	*errata = 0;
	for (size_t n = 0; n < sizeof(groups) / sizeof(*groups); n++) {
		for (const uint8_t *at = groups[n].models; *at; at++) {
			if (groups[n].family == family && *at == model) {
				*errata = groups[n].errata;
				return true;
			}
		}
	}
	return false;
}
