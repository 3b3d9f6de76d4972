// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Draws the progress bar. Only the main thread may call these functions. */
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "progress.h"

#define PERIOD_MS 100
#define WIDTH 30

static struct {
	const char *title;
	uint64_t total;
	uint64_t done;
	uint64_t redraw_ms;
	bool is_wanted;
	bool is_shown;
} bar;

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The other end of a pipe may be a pager, whose screen a bar would spoil. */
static bool output_may_reach_terminal(void)
{
	struct stat status;

	return isatty(STDOUT_FILENO) || fstat(STDOUT_FILENO, &status) || S_ISFIFO(status.st_mode) ||
	       S_ISSOCK(status.st_mode);
}

void progress_begin(const char *title, uint64_t total, bool prints)
{
	progress_hide();
	bar.title = title;
	bar.total = total;
	bar.done = 0;
	bar.redraw_ms = now_ms() + PERIOD_MS;
	bar.is_wanted = total && isatty(STDERR_FILENO) && !(prints && output_may_reach_terminal());
}

void progress_add(uint64_t done)
{
	int percent;

	bar.done += done;
	if (!bar.is_wanted || now_ms() < bar.redraw_ms)
		return;
	bar.redraw_ms = now_ms() + PERIOD_MS;
	bar.is_shown = true;
	percent = bar.done < bar.total ? (int)(100 * bar.done / bar.total) : 100;
	fprintf(stderr, "\r%s [%-*.*s] %3d%%", bar.title, WIDTH, WIDTH * percent / 100,
		"##############################", percent);
	fflush(stderr);
}

void progress_hide(void)
{
	if (!bar.is_shown)
		return;
	bar.is_shown = false;
	fputs("\r\033[K", stderr);
	fflush(stderr);
}
