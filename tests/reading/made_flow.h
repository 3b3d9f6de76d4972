/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Makes up the items of up to three threads, and runs the stack tracker on them. Function number N
 * lies at N * 0x1000. Each item takes one tick unless a test sets the clock.
 */
#ifndef IPT_TESTS_MADE_FLOW_H
#define IPT_TESTS_MADE_FLOW_H

#include "lib/analysis/queue.h"
#include "tests/check.h"

enum { MAIN = 1, A, B, C, PROBE, SWAP, SETJMP, LONGJMP, HANDLER, THROW, STEP, THUNK, MCALL, GOGO };
enum { MORESTACK = GOGO + 1, SCHEDULE, RESOLVER, COLD, GREENLET, STUB, OWN_SWITCH, NAMELESS };
enum { FUNCTIONS = NAMELESS + 4 };

#define THREADS 3
#define MOST_BATCH_SIZE 64
/* In each function, the branches at this offset and the next follow a load of the stack pointer. */
#define AFTER_STACK_LOAD 0xe80
#define AT(function, offset) ((uint64_t)(function)*0x1000 + (offset))

/* What the tracker is told of the input. It begins with three streams and fine times. */
extern struct ipt_flow_source source;
/* Each thread has its own stream. Thread 2 begins with its own program too. */
extern struct iptflow_thread threads[THREADS];
/* How many items a batch may have. It begins as 1, so that about 2,000 fill the feed. */
extern size_t batch_size;
/* Whether each function without a name has an entry in the unwind table. */
extern bool has_unwind_table;
/* The thread that gets the next item. */
extern int current;
/* Where each thread runs, and the time of the next item. */
extern uint64_t places[THREADS], now;
/* Whether the tracker has used up its credit for looking ahead, before the first item. */
extern bool lacks_credit;
/* What the latest follow() has given. */
extern struct iptflow_call *results;
extern size_t result_count;

/* Forgets all items. */
void start_afresh(void);
/* Adds an item to the current thread, at the next tick unless it has a time. */
void add(struct iptflow_item item);
/* Runs up to a branch of 5 bytes at @offset of the current function. */
void branch(enum iptflow_branch kind, uint64_t offset, uint64_t target);
/* Turns tracing on at @address. */
void enable(uint64_t address);
/* The call ends at @offset, so that is where it returns to. */
void call(int function, uint64_t offset);
/* These three go to @offset of @function. */
void ret(int function, uint64_t offset);
void jump(int function, uint64_t offset);
void load_stack_and_jump(int function, uint64_t offset);
/* A call that returns at once. */
void call_leaf(int function, uint64_t offset);
/* Such a call of PROBE, whose depth depths() gives. */
void probe(void);
/* Enters the kernel, which is not traced. It would return to offset 0x900. */
void system_call(void);

/* Saves offset 0x10 of the current function with setjmp(), and goes to @offset of @function. */
void switch_by_longjmp(int function, uint64_t offset);
/* The scheduler resumes a goroutine at @offset of b(). */
void resume_in_b(uint64_t offset);
/* The goroutine will wait at @offset of its current function. */
void park(uint64_t offset);
/* Starts a goroutine that waits inside b(), with @depth calls of a() around that. */
void park_new_goroutine(int depth);

/* Rounds all times down to a multiple of @step. Each thread's then lead by up to @skew ticks. */
void blur_clocks(uint64_t step, uint64_t skew);
/* Makes the current thread's clock stand still from @tsc up to its latest item. */
void stop_clock(uint64_t tsc);
/* Stops each thread's clock for a few items now and then, as if MTC packets were dropped. */
void stall_clocks(void);
/* Makes shuffle_streams() leave alone the items that have been added so far. */
void keep_order(void);
/* Lets the threads' items be read in turns of random length. Each thread's keep their order. */
void shuffle_streams(uint64_t longest_turn);

/* Runs the tracker on all items, and fills the results. */
void follow(enum iptflow_call_order order);
/* Follows whole calls. Gives the depth of each probe(), or "?" where it is marked as unknown. */
const char *depths(void);
/* The first whole call of @function among the results. The test fails without one. */
const struct iptflow_call *first_call(int function);
/* The number of results of this kind. */
size_t count_of(enum iptflow_call_kind kind);

#endif
