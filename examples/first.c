// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A first trace: build/examples/first > first.pt */
#include <stdio.h>
#include <stdlib.h>

#include <iptdev.h>

int main(void)
{
	struct iptdev *session;
	struct iptdev_span run;

	if (iptdev_open(&session, IPTDEV_THREAD, NULL) || iptdev_run_begin(session))
		goto fail;
	srand(1); /* The code to trace. */
	if (iptdev_run_end(session, &run))
		goto fail;
	if (fwrite(run.data, 1, run.size, stdout) != run.size || fflush(stdout)) {
		perror("first: standard output");
		return EXIT_FAILURE;
	}
	iptdev_close(session);
	return EXIT_SUCCESS;
fail:
	fprintf(stderr, "first: %s\n", iptdev_error());
	return EXIT_FAILURE;
}
