// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "suspended.h"

/* A save is part of the switch only if it was made this few activations from the top. */
#define NEAR_ACTIVATIONS 4
/* A stack looks no further than this for a group of its shape, and then starts another. */
#define MOST_GROUPS_TRIED 512

/* longjmp() and its like never return, so their stack cannot go on by that. */
static bool can_return(const struct ipt_stack *stack)
{
	uint8_t role = stack->top->role;

	return stack->top->return_to && role != IPT_ROLE_RESTORE &&
	       role != IPT_ROLE_RESTORE_HELPER && role != IPT_ROLE_GO_RESUME;
}

static const struct ipt_save *near_save(struct ipt_stack *stack)
{
	uint32_t level = ipt_stack_level(stack);
	const struct ipt_save *save;

	ipt_stack_prune_saves(stack);
	if (!stack->save_count)
		return NULL;
	save = &stack->saves[stack->save_count - 1];
	for (int n = 0; n < NEAR_ACTIVATIONS && level > save->level; n++)
		level = (ipt_stack_real(stack, level) ?: 1) - 1;
	return level <= save->level ? save : NULL;
}

bool ipt_stack_can_go_on(struct ipt_stack *stack)
{
	return can_return(stack) || near_save(stack);
}

static uint32_t caller_level(const struct ipt_stack *stack)
{
	return ipt_stack_real(stack, ipt_stack_level(stack)) - 1;
}

uint32_t ipt_stack_wait_level(struct ipt_stack *stack, uint64_t address)
{
	const struct ipt_save *save = near_save(stack);

	if (can_return(stack) && stack->top->return_to == address)
		return caller_level(stack);
	return save && save->address == address ? save->level : IPT_NO_LEVEL;
}

uint64_t ipt_wait_shape(const struct ipt_stack *stack, uint32_t level)
{
	return ipt_stack_shape(stack, level) ^ (stack->frames[level].flags & IPT_FRAME_DOUBT);
}

struct ipt_wait_group *ipt_suspended_find(const struct ipt_suspended *suspended, uint32_t program,
					  uint64_t address, const struct ipt_wait_group *after)
{
	struct ipt_wait_group *group =
		after ? after->next : suspended->chains[ipt_hash(address + program, IPT_WAIT_BITS)];

	while (group && (group->address != address || group->program != program))
		group = group->next;
	return group;
}

static struct ipt_wait_group *group_for(struct ipt_suspended *suspended, uint32_t program,
					uint64_t address, uint64_t shape)
{
	struct ipt_wait_group **chain =
		&suspended->chains[ipt_hash(address + program, IPT_WAIT_BITS)];
	struct ipt_wait_group *group = NULL;

	for (int n = 0; n < MOST_GROUPS_TRIED; n++) {
		group = ipt_suspended_find(suspended, program, address, group);
		if (!group)
			break;
		if (group->shape == shape)
			return group;
	}
	group = malloc(sizeof(*group));
	if (!group)
		return NULL;
	*group = (struct ipt_wait_group){ .next = *chain,
					  .link = chain,
					  .address = address,
					  .shape = shape,
					  .program = program };
	if (group->next)
		group->next->link = &group->next;
	*chain = group;
	return group;
}

/*
 * Returns the wait after which one that began at @tsc belongs, or NULL. One thread adds many in
 * a row, each a little later, so the search starts from the one before.
 */
static struct ipt_wait *find_older(const struct ipt_wait_group *group, uint64_t tsc)
{
	struct ipt_wait *wait = group->last_added;

	while (wait && wait->newer && wait->newer->stack->off_since <= tsc)
		wait = wait->newer;
	while (wait && wait->stack->off_since > tsc)
		wait = wait->older;
	return wait;
}

static int add_wait(struct ipt_suspended *suspended, struct ipt_stack *stack, struct ipt_wait *wait,
		    uint64_t address, uint32_t level)
{
	struct ipt_wait_group *group =
		group_for(suspended, stack->program, address, ipt_wait_shape(stack, level));
	struct ipt_wait *older, **link;

	if (!group)
		return ipt_fail_memory();
	group->is_mixed |= !!group->oldest;
	older = find_older(group, stack->off_since);
	link = older ? &older->newer : &group->oldest;
	*wait = (struct ipt_wait){ stack, level, group, .older = older, .newer = *link };
	if (wait->newer)
		wait->newer->older = wait;
	*link = wait;
	group->last_added = wait;
	return 0;
}

int ipt_suspended_add(struct ipt_suspended *suspended, struct ipt_stack *stack)
{
	const struct ipt_save *save = near_save(stack);
	int error = ipt_stack_index(stack);

	stack->older = suspended->newest;
	stack->newer = NULL;
	*(suspended->newest ? &suspended->newest->newer : &suspended->oldest) = stack;
	suspended->newest = stack;
	suspended->count++;
	suspended->room += stack->room;
	if (!error && can_return(stack))
		error = add_wait(suspended, stack, &stack->waits[0], stack->top->return_to,
				 caller_level(stack));
	if (!error && save && !(stack->waits[0].group && save->address == stack->top->return_to))
		error = add_wait(suspended, stack, &stack->waits[1], save->address, save->level);
	return error;
}

static void remove_wait(struct ipt_wait *wait)
{
	struct ipt_wait_group *group = wait->group;

	if (!group)
		return;
	wait->group = NULL;
	*(wait->older ? &wait->older->newer : &group->oldest) = wait->newer;
	if (wait->newer)
		wait->newer->older = wait->older;
	if (group->last_added == wait)
		group->last_added = wait->older ?: wait->newer;
	if (group->oldest)
		return;
	*group->link = group->next;
	if (group->next)
		group->next->link = group->link;
	free(group);
}

void ipt_suspended_remove(struct ipt_suspended *suspended, struct ipt_stack *stack)
{
	remove_wait(&stack->waits[0]);
	remove_wait(&stack->waits[1]);
	*(stack->older ? &stack->older->newer : &suspended->oldest) = stack->newer;
	*(stack->newer ? &stack->newer->older : &suspended->newest) = stack->older;
	suspended->count--;
	suspended->room -= stack->room;
}

struct ipt_wait_history *ipt_suspended_history(const struct ipt_suspended *suspended,
					       uint32_t program, uint64_t address)
{
	return ipt_table_find(&suspended->histories, IPT_KEY(program, address));
}

int ipt_suspended_note(struct ipt_suspended *suspended, uint32_t program, uint64_t address,
		       uint64_t resumed_tsc, bool is_unsure)
{
	struct ipt_wait_history *history =
		ipt_table_get(&suspended->histories, IPT_KEY(program, address), sizeof(*history));

	if (!history)
		return ipt_fail_memory();
	if (resumed_tsc > history->resumed_tsc)
		history->resumed_tsc = resumed_tsc;
	history->is_unsure |= is_unsure;
	return 0;
}

int ipt_suspended_note_unseen(struct ipt_suspended *suspended, uint32_t program,
			      struct ipt_stack *stack)
{
	const struct ipt_save *save = near_save(stack);
	int error = save ? ipt_suspended_note(suspended, program, save->address, 0, true) : 0;

	if (error || !can_return(stack))
		return error;
	return ipt_suspended_note(suspended, program, stack->top->return_to, 0, true);
}

int ipt_suspended_note_switcher(struct ipt_suspended *suspended, const struct iptflow_thread *who)
{
	struct ipt_switchers *switchers =
		ipt_table_get(&suspended->switchers, IPT_KEY(who->program), sizeof(*switchers));

	if (!switchers)
		return ipt_fail_memory();
	if (!switchers->count)
		*switchers = (struct ipt_switchers){ switchers->key, who->id, 1 };
	else if (switchers->first != who->id)
		switchers->count = 2;
	return 0;
}

const struct ipt_switchers *ipt_suspended_switchers(const struct ipt_suspended *suspended,
						    uint32_t program)
{
	return ipt_table_find(&suspended->switchers, IPT_KEY(program));
}

void ipt_suspended_free(struct ipt_suspended *suspended)
{
	while (suspended->oldest) {
		struct ipt_stack *stack = suspended->oldest;

		ipt_suspended_remove(suspended, stack);
		ipt_stack_free(stack);
	}
	ipt_table_free(&suspended->histories);
	ipt_table_free(&suspended->switchers);
}
