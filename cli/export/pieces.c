// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "cli/progress.h"
#include "pieces.h"
#include "topa/types.h"

void copy_bytes(FILE *out, const struct ipt_file *file, uint64_t from, uint64_t to)
{
	uint8_t chunk[1 << 16];

	for (size_t size; from < to; from += size) {
		size = topa_min(to - from, sizeof(chunk));
		check(ipt_file_read(file, from, chunk, size));
		fwrite(chunk, 1, size, out);
		progress_add(size);
	}
}

uint64_t export_pieces(void (*take)(const struct ipt_piece *piece, uint64_t end, void *context),
		       void *context)
{
	struct ipt_piece piece;
	struct ipt_plan *plan;
	uint64_t gaps = 0;

	check(ipt_plan_open(&plan, input, &selection, USUAL_PIECE_SIZE));
	for (; check(ipt_plan_next(plan, &piece)); free(piece.turns)) {
		bool is_selected = ipt_selects_thread(&selection, piece.thread->tid) &&
				   ipt_selects_time(&selection, piece.tsc, piece.end_tsc);
		bool has_gap = is_selected ? piece.ending != ENDS_IN_ORDER :
					     ipt_piece_has_selected_gap(&piece, &selection);
		uint64_t end = piece.to;

		if (piece.ending == ENDS_IN_GAP)
			end = topa_min(topa_max(end, piece.gap.position + OVF_SIZE),
				       piece.stream->trace.size);
		if (has_gap && piece.gap.cause != IPTFLOW_GAP_LEFT_OUT && gaps++ < MOST_MESSAGES) {
			struct iptflow_item gap = ipt_piece_gap(&piece);

			warn_at(piece.stream->name, piece.to, iptflow_describe(input, NULL, &gap));
		}
		if (is_selected)
			take(&piece, end, context);
	}
	ipt_plan_close(plan);
	return gaps;
}
