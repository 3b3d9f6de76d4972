/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Knows where each process of a tree has the covered areas, at any time of a run.
 *
 * It reads the sideband. When a process maps a file that holds an area, it tells the driver, which
 * then moves that process's address range there. So a library that is loaded during a run is
 * covered from its first instruction, and so is a child that runs the program anew.
 */
#ifndef IPT_FUZZ_PLACER_H
#define IPT_FUZZ_PLACER_H

#include "dense.h"

/**
 * struct ipt_placer - The places. Set the first four fields, and zero the rest.
 * @session: follows the tree
 * @root: the tree's first process
 * @areas: what is covered, by the numbers of the session's ranges in files
 * @area_count: their number
 * @root_places: those of @root, which hold for every process that has had no others
 * @movers: a tree for tsearch() of the processes that have
 * @descendants: how many other processes the tree has
 * @was_mapped: for each area, whether any process has had it
 */
struct ipt_placer {
	struct iptdev *session;
	pid_t root;
	const struct ipt_area *areas;
	size_t area_count;
	struct ipt_places root_places;
	void *movers;
	long descendants;
	bool was_mapped[IPT_MAX_RANGES];
};

/**
 * ipt_placer_open() - Ask for the sideband, and place the areas that the first process has
 * @placer: the placer
 *
 * Return: 0 or a negative errno.
 */
int ipt_placer_open(struct ipt_placer *placer);

/**
 * ipt_placer_update() - Read all new records, and answer the processes that wait
 * @placer: the placer
 *
 * Return: 0; 1 if some code may have run untraced, which iptdev_error() then explains; or a negative
 * errno. That is -ESTALE if an area's file has been replaced.
 */
int ipt_placer_update(struct ipt_placer *placer);

/**
 * ipt_placer_find() - Get the places that hold from a task event on
 * @placer: has been updated since the event was published
 * @event: an IPT_EVENT_SWITCH or IPT_EVENT_EXEC
 *
 * Return: The places.
 */
struct ipt_places ipt_placer_find(const struct ipt_placer *placer, const struct ipt_event *event);

/**
 * ipt_placer_forget() - Free what is known of all processes but the first
 * @placer: the others must have ended, and their trace must have been counted
 */
void ipt_placer_forget(struct ipt_placer *placer);

#endif
