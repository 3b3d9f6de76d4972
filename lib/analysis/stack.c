// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/array.h"
#include "stack.h"

/* The deepest stack takes 60 MiB, and its index 28 MiB. */
#define FIRST_ROOM 16
#define MOST_FRAMES (1 << 19)
#define KEYS 2
#define NEAR_FRAMES 8

/*
 * What the index knows of the frame at one level. A value of 0 is in no chain. The frame has been
 * seen in a recursion that reaches out to @recursion_start at least, which is its own level at first.
 */
struct entry {
	uint64_t serial;
	uint64_t shape;
	uint64_t values[KEYS];
	uint32_t next[KEYS];
	uint32_t recursion_start;
};

/* Hash chains of levels, innermost first. There are as many chains as the stack has room. */
struct ipt_stack_index {
	uint32_t count;
	unsigned int bits;
	uint32_t (*heads)[KEYS];
	struct entry entries[];
};

static struct ipt_stack *new_stack(uint32_t number, uint32_t room)
{
	struct ipt_stack *stack = calloc(1, sizeof(*stack));

	if (!stack)
		return NULL;
	stack->frames = calloc(room, sizeof(*stack->frames));
	if (!stack->frames) {
		free(stack);
		return NULL;
	}
	stack->top = stack->frames;
	stack->top->flags = IPT_FRAME_HIDDEN;
	stack->room = room;
	stack->number = number;
	return stack;
}

struct ipt_stack *ipt_stack_new(uint32_t number)
{
	return new_stack(number, FIRST_ROOM);
}

static void drop_index(struct ipt_stack *stack)
{
	free(stack->index);
	stack->index = NULL;
}

void ipt_stack_free(struct ipt_stack *stack)
{
	if (!stack)
		return;
	free(stack->index);
	free(stack->saves);
	free(stack->frames);
	free(stack);
}

uint32_t ipt_stack_pop_to(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc,
			  uint32_t level, unsigned int marks)
{
	uint32_t shown = 0;

	while (ipt_stack_level(stack) > level) {
		shown += !(stack->top->flags & IPT_FRAME_HIDDEN);
		if (stack->top->kind == IPT_FRAME_UNSEEN)
			marks |= IPTFLOW_MARK_UNSURE_END;
		ipt_stack_pop(stack, sink, tsc, marks);
	}
	return shown;
}

uint32_t ipt_stack_find_role(const struct ipt_stack *stack, uint32_t level, uint8_t role)
{
	for (int n = 0; n < NEAR_FRAMES && level; n++, level--)
		if (stack->frames[level].role == role)
			return level;
	return 0;
}

/* Finishes the move of the frames from @level up to the start of @stack. */
static void make_root(struct ipt_stack *stack, uint32_t level)
{
	struct ipt_frame *root = stack->frames;

	root->kind = IPT_FRAME_ROOT;
	root->role = IPT_ROLE_NONE;
	root->return_to = 0;
	root->flags |= IPT_FRAME_HIDDEN;
	for (struct ipt_frame *tail = root + 1; tail <= stack->top && tail->kind == IPT_FRAME_TAIL;
	     tail++)
		tail->return_to = 0;
	for (struct ipt_frame *frame = root; frame <= stack->top; frame++)
		frame->shown = frame->shown > level ? frame->shown - level : 0;
}

/* Takes the frames above @level off without ending them. Their unsure ends reach those that stay. */
static void lower_top(struct ipt_stack *stack, uint32_t level)
{
	struct ipt_frame *top = stack->frames + level;

	for (uint32_t n = 1; top + n <= stack->top; n++)
		if (top[n].unsure_ends > n)
			ipt_frame_add_unsure_ends(top, top[n].unsure_ends - n);
	stack->top = top;
}

struct ipt_stack *ipt_stack_split(struct ipt_stack *stack, uint32_t level, uint32_t number)
{
	uint32_t moved = ipt_stack_level(stack) - level;
	struct ipt_stack *upper = new_stack(number, 2U << (31 - __builtin_clz(moved | FIRST_ROOM)));

	if (!upper)
		return NULL;
	memcpy(upper->frames, stack->frames + level, (moved + 1) * sizeof(*upper->frames));
	upper->top = upper->frames + moved;
	upper->serials = stack->serials;
	upper->untraced = stack->untraced;
	upper->untraced_before_run = stack->untraced_before_run;
	upper->run_start = stack->run_start;
	upper->doubt = stack->doubt;
	upper->is_guess = stack->is_guess;
	make_root(upper, level);
	if (upper->frames[1].kind == IPT_FRAME_TAIL)
		upper->frames[1].kind = IPT_FRAME_ENTRY;
	lower_top(stack, level);
	return upper;
}

void ipt_stack_cut(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc,
		   uint32_t level)
{
	uint32_t kept = ipt_stack_level(stack) - level;
	struct ipt_frame *root = stack->frames;
	size_t saves = 0;

	if (!level)
		return;
	ipt_stack_prune_saves(stack);
	for (size_t n = 0; n < stack->save_count; n++) {
		if (stack->saves[n].level < level)
			continue;
		stack->saves[saves] = stack->saves[n];
		stack->saves[saves++].level -= level;
	}
	stack->save_count = saves;
	ipt_stack_end_run(stack, tsc);
	lower_top(stack, level);
	ipt_stack_pop_to(stack, sink, tsc, 0, IPTFLOW_MARK_UNFINISHED);
	memmove(root, root + level, (kept + 1) * sizeof(*root));
	stack->top = root + kept;
	make_root(stack, level);
	stack->unwinder = 0;
	drop_index(stack);
}

int ipt_stack_make_room(struct ipt_stack *stack, struct ipt_call_sink *sink, uint64_t tsc)
{
	uint32_t level = stack->room - 1;
	struct ipt_frame *larger = NULL;

	if (stack->room < MOST_FRAMES)
		larger = reallocarray(stack->frames, 2 * (size_t)stack->room, sizeof(*larger));
	if (!larger) {
		level = stack->room / 4;
		while (level + 1 < stack->room && stack->frames[level + 1].kind == IPT_FRAME_TAIL)
			level++;
		ipt_stack_cut(stack, sink, tsc, level);
		stack->is_cut = true;
		return stack->room < MOST_FRAMES ? ipt_fail_memory() : 0;
	}
	stack->frames = larger;
	stack->top = larger + level;
	stack->room *= 2;
	drop_index(stack);
	return 0;
}

void ipt_stack_shrink(struct ipt_stack *stack)
{
	uint32_t level = ipt_stack_level(stack), room = 2U << (31 - __builtin_clz(level | 2));
	struct ipt_frame *smaller = room < stack->room ? malloc(room * sizeof(*smaller)) : NULL;

	drop_index(stack);
	if (!smaller)
		return;
	memcpy(smaller, stack->frames, (level + 1) * sizeof(*smaller));
	free(stack->frames);
	stack->frames = smaller;
	stack->top = smaller + level;
	stack->room = room;
}

void ipt_stack_doubt(struct ipt_stack *stack, uint32_t level, enum iptflow_doubt doubt)
{
	stack->doubt = doubt;
	if (doubt == IPTFLOW_DOUBT_AMBIGUOUS)
		ipt_frame_add_unsure_ends(stack->top, ipt_stack_level(stack) + 1 - level);
	/* Each doubt marks a run of frames up to the top, so one that is marked ends the work. */
	for (struct ipt_frame *frame = stack->frames + level;
	     frame <= stack->top && !(frame->flags & IPT_FRAME_DOUBT); frame++)
		frame->flags |= IPT_FRAME_DOUBT;
}

void ipt_stack_prune_saves(struct ipt_stack *stack)
{
	for (; stack->save_count; stack->save_count--) {
		const struct ipt_save *save = &stack->saves[stack->save_count - 1];

		if (save->level <= ipt_stack_level(stack) &&
		    stack->frames[save->level].serial == save->serial)
			break;
	}
}

int ipt_stack_save(struct ipt_stack *stack)
{
	uint32_t real = ipt_stack_real(stack, ipt_stack_level(stack));
	uint64_t address = stack->top->return_to;
	struct ipt_save *save;

	if (!address)
		return 0;
	ipt_stack_prune_saves(stack);
	for (size_t n = stack->save_count; n-- && stack->saves[n].level == real - 1;)
		if (stack->saves[n].address == address)
			return 0;
	save = IPT_APPEND(stack->saves, stack->save_count);
	if (!save)
		return ipt_fail_memory();
	*save = (struct ipt_save){ address, stack->frames[real - 1].serial, real - 1 };
	return 0;
}

static struct ipt_stack_index *new_index(uint32_t room)
{
	struct ipt_stack_index *index;
	size_t heads = room * sizeof(*index->heads);

	index = malloc(sizeof(*index) + room * sizeof(*index->entries) + heads);
	if (!index)
		return NULL;
	index->count = 0;
	index->bits = __builtin_ctz(room);
	/* Bytes of all ones make IPT_NO_LEVEL. */
	index->heads = memset(index->entries + room, 0xff, heads);
	return index;
}

/* If a frame is as the index has it, then so are all under it: only the innermost changes. */
static bool is_current(const struct ipt_stack *stack, uint32_t level)
{
	const struct entry *entry = &stack->index->entries[level];

	return level <= ipt_stack_level(stack) && entry->serial == stack->frames[level].serial &&
	       entry->values[IPT_KEY_FUNCTION] == stack->frames[level].function;
}

static void remove_entry(struct ipt_stack_index *index)
{
	const struct entry *entry = &index->entries[--index->count];

	for (int key = 0; key < KEYS; key++)
		if (entry->values[key])
			index->heads[ipt_hash(entry->values[key], index->bits)][key] =
				entry->next[key];
}

static void add_entry(struct ipt_stack_index *index, const struct ipt_frame *frame)
{
	uint32_t level = index->count++;
	struct entry *entry = &index->entries[level];
	uint64_t shape = level ? entry[-1].shape : frame->inner_depth;

	shape = (shape ^ shape >> 29) * 0x9e3779b97f4a7c15 + frame->return_to;
	shape = (shape ^ shape >> 29) * 0x9e3779b97f4a7c15 + frame->kind + 1;
	entry->shape = (shape ^ shape >> 29) * 0x9e3779b97f4a7c15 + frame->function;
	entry->serial = frame->serial;
	entry->recursion_start = level;
	entry->values[IPT_KEY_RETURN] = frame->kind == IPT_FRAME_TAIL ? 0 : frame->return_to;
	entry->values[IPT_KEY_FUNCTION] = frame->function;
	for (int key = 0; key < KEYS; key++) {
		uint32_t *head = &index->heads[ipt_hash(entry->values[key], index->bits)][key];

		if (!entry->values[key])
			continue;
		entry->next[key] = *head;
		*head = level;
	}
}

int ipt_stack_index(struct ipt_stack *stack)
{
	struct ipt_stack_index *index = stack->index ?: new_index(stack->room);

	if (!index)
		return ipt_fail_memory();
	stack->index = index;
	while (index->count && !is_current(stack, index->count - 1))
		remove_entry(index);
	while (index->count <= ipt_stack_level(stack))
		add_entry(index, &stack->frames[index->count]);
	return 0;
}

uint32_t ipt_stack_find(const struct ipt_stack *stack, enum ipt_stack_key key, uint64_t value,
			uint32_t after)
{
	const struct ipt_stack_index *index = stack->index;
	uint32_t level = after == IPT_NO_LEVEL ? index->heads[ipt_hash(value, index->bits)][key] :
						 index->entries[after].next[key];

	while (level != IPT_NO_LEVEL && index->entries[level].values[key] != value)
		level = index->entries[level].next[key];
	return level;
}

/* Returns a frame further out in the same recursion, or @level if the recursion starts there. */
static uint32_t step_outwards(const struct ipt_stack *stack, uint32_t level)
{
	uint32_t known = stack->index->entries[level].recursion_start;
	uint32_t real = ipt_stack_real(stack, level), innermost;

	if (known < level)
		return known;
	if (!real)
		return 0;
	innermost =
		ipt_stack_find(stack, IPT_KEY_RETURN, stack->frames[real].return_to, IPT_NO_LEVEL);
	return innermost == IPT_NO_LEVEL || innermost == real ? level : real - 1;
}

uint32_t ipt_stack_recursion_start(struct ipt_stack *stack, uint32_t level)
{
	uint32_t start = level, next;

	while ((next = step_outwards(stack, start)) != start)
		start = next;
	/* Each frame on the way keeps the answer, so that a later search passes them in one step. */
	for (; level != start; level = next) {
		next = step_outwards(stack, level);
		stack->index->entries[level].recursion_start = start;
	}
	return start;
}

uint64_t ipt_stack_shape(const struct ipt_stack *stack, uint32_t level)
{
	return stack->index->entries[level].shape;
}
