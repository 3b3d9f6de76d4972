// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Resumes three fibres of Boost.Context in turn, plainly and with a function on top. Then it destroys
 * each where it waits, which Boost does by an exception.
 */
#include <boost/context/fiber.hpp>

#include "probe.h"

using boost::context::fiber;

#define FIBRES 3

/* The probes of a cleanup are a group of their own. */
struct cleanup {
	int group;

	CALLED ~cleanup()
	{
		probe(FIBRES + group, 0);
		STAY();
	}
};

/* Each fibre has its own copy, so that the first return tells them apart. */
template <int group> static CALLED void dive(int depth, int left, fiber &caller)
{
	probe(group, depth);
	if (left)
		dive<group>(depth + 1, left - 1, caller);
	else
		caller = std::move(caller).resume();
	probe(group, depth);
	STAY();
}

template <int group> static CALLED fiber run(fiber &&caller)
{
	cleanup guard{ group };

	for (int round = 0;; round++)
		dive<group>(1, round * group % 5, caller);
}

static CALLED fiber on_top(fiber &&caller)
{
	return std::move(caller);
}

int main()
{
	fiber fibres[FIBRES] = { fiber(run<1>), fiber(run<2>), fiber(run<3>) };

	for (int round = 0; round < 9; round++) {
		for (fiber &one : fibres) {
			probe(0, 0);
			if (round % 2)
				one = std::move(one).resume_with(
					[](fiber &&caller) { return on_top(std::move(caller)); });
			else
				one = std::move(one).resume();
		}
	}
	for (fiber &one : fibres) {
		one = fiber();
		probe(0, 0);
	}
}
