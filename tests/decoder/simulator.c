// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "tests/check.h"
#include "simulator.h"

/* The CPU remembers this many calls for return compression (SDM vol. 3, "Indirect Transfer"). */
#define REMEMBERED_CALLS 64
/* The program's own stack is a ring too, and deeper. */
#define STACK_DEPTH 256
#define CR3 0x123000

struct cpu {
	const struct program *program;
	const struct run_shape *shape;
	struct encoder encoder;
	struct run run;
	size_t step_room;
	/* The next instruction, and the mode that the trace has told of last. */
	const struct instruction *at;
	unsigned int bits;
	bool is_tracing;
	bool in_transaction;
	const struct instruction *stack[STACK_DEPTH];
	unsigned int depth;
	/* How many of the youngest calls on the stack can have a compressed return. */
	unsigned int remembered;
	/* The program's choices have their own generator, so that a lap can repeat them. */
	unsigned short choices[3];
};

static uint64_t choose(struct cpu *cpu, uint64_t bound)
{
	return nrand48(cpu->choices) % bound;
}

static bool chooses(struct cpu *cpu, unsigned int rate)
{
	return rate && !choose(cpu, rate);
}

/* Picks any instruction, of the mode @bits unless that is 0. */
static const struct instruction *choose_target(struct cpu *cpu, unsigned int bits)
{
	const struct segment *segment;

	do
		segment = &cpu->program->segments[choose(cpu, SEGMENTS)];
	while (bits && segment->bits != bits);
	return &segment->instructions[choose(cpu, segment->count)];
}

static void record(struct cpu *cpu, enum iptflow_kind kind, uint64_t next)
{
	struct run *run = &cpu->run;

	if (run->step_count == cpu->step_room) {
		cpu->step_room = 2 * cpu->step_room + 4096;
		run->steps = reallocarray(run->steps, cpu->step_room, sizeof(*run->steps));
		CHECK(run->steps);
	}
	run->steps[run->step_count++] = (struct step){ kind, cpu->at, next };
}

static void write_psb(struct cpu *cpu)
{
	encode_psb(&cpu->encoder);
	if (cpu->program->shape.has_effects) {
		encode_paging(&cpu->encoder, CR3);
		encode_transaction(&cpu->encoder, cpu->in_transaction ? TSX_INSIDE : TSX_OUTSIDE);
	}
	if (cpu->is_tracing) {
		encode_mode(&cpu->encoder, cpu->bits);
		encode_ip(&cpu->encoder, FUP, cpu->at->address);
	} else {
		cpu->bits = 0;
	}
	encode_psbend(&cpu->encoder);
	cpu->remembered = 0;
}

/* Writes the TIP or TIP.PGE of a transfer that can change the mode. */
static void transfer(struct cpu *cpu, enum ip_packet type, const struct instruction *target)
{
	if (target->segment->bits != cpu->bits)
		encode_mode(&cpu->encoder, target->segment->bits);
	encode_ip(&cpu->encoder, type, target->address);
	cpu->bits = target->segment->bits;
	cpu->at = target;
}

static void enable(struct cpu *cpu, const struct instruction *target)
{
	cpu->is_tracing = false;
	while (cpu->shape->psb_rate && one_in(2 + cpu->shape->psb_rate / 8))
		write_psb(cpu);
	transfer(cpu, TIP_PGE, target);
	cpu->is_tracing = true;
	record(cpu, IPTFLOW_ENABLE, 0);
}

/* The current instruction leaves the traced code for @untraced, which the trace shows if not 0. */
static void leave(struct cpu *cpu, uint64_t untraced)
{
	const struct instruction *branch = cpu->at;
	bool comes_back = branch->branch == IPTFLOW_CALL || branch->branch == IPTFLOW_FAR_CALL ||
			  branch->branch == IPTFLOW_CALL_INDIRECT;

	record(cpu, IPTFLOW_RANGE, untraced);
	record(cpu, IPTFLOW_DISABLE, untraced);
	encode_ip(&cpu->encoder, TIP_PGD, untraced);
	/* A call that comes back leaves the older ones as they were. Other code may return. */
	if (!comes_back)
		cpu->remembered = 0;
	enable(cpu, comes_back ? branch + 1 : choose_target(cpu, 0));
}

static void disable_between_instructions(struct cpu *cpu)
{
	encode_ip(&cpu->encoder, FUP, cpu->at->address);
	encode_ip(&cpu->encoder, TIP_PGD, 0);
	record(cpu, IPTFLOW_INTERRUPT, 0);
}

/* With a @handler of NULL, that is not traced and comes back. */
static void interrupt(struct cpu *cpu, const struct instruction *handler)
{
	if (cpu->in_transaction) {
		encode_transaction(&cpu->encoder, TSX_ABORTED);
		record(cpu, IPTFLOW_TRANSACTION_ABORT, 0);
		cpu->in_transaction = false;
		cpu->remembered = 0;
	}
	if (!handler) {
		disable_between_instructions(cpu);
		enable(cpu, cpu->at);
		return;
	}
	encode_ip(&cpu->encoder, FUP, cpu->at->address);
	record(cpu, IPTFLOW_INTERRUPT, handler->address);
	transfer(cpu, TIP, handler);
}

static void overflow(struct cpu *cpu)
{
	encode_overflow(&cpu->encoder);
	record(cpu, IPTFLOW_GAP, 0);
	cpu->remembered = 0;
	cpu->at = choose_target(cpu, cpu->bits);
	if (one_in(3))
		enable(cpu, cpu->at);
	else
		encode_ip(&cpu->encoder, FUP, cpu->at->address);
}

static void go_to(struct cpu *cpu, const struct instruction *target)
{
	record(cpu, IPTFLOW_RANGE, target->address);
	cpu->at = target;
}

static void push_call(struct cpu *cpu)
{
	cpu->stack[cpu->depth++ % STACK_DEPTH] = cpu->at + 1;
	cpu->remembered += cpu->remembered < REMEMBERED_CALLS;
}

static void run_return(struct cpu *cpu)
{
	const struct instruction *caller = cpu->depth ? cpu->stack[--cpu->depth % STACK_DEPTH] :
							NULL;
	const struct instruction *target = caller;
	bool is_remembered = cpu->remembered;

	cpu->remembered -= is_remembered;
	if (!target || target->segment->bits != cpu->bits ||
	    chooses(cpu, cpu->shape->stray_return_rate))
		target = choose_target(cpu, cpu->bits);
	if (caller && target == caller && is_remembered && cpu->shape->compresses_returns) {
		encode_outcome(&cpu->encoder, true);
	} else {
		/* The TIP of a return is never deferred: a TNT bit would be taken for its own. */
		encode_ip(&cpu->encoder, TIP, target->address);
		if (!cpu->shape->compresses_after_stray_returns)
			cpu->remembered = 0;
	}
	go_to(cpu, target);
}

static bool follows_call(const struct instruction *instruction)
{
	return instruction > instruction->segment->instructions &&
	       (instruction[-1].branch == IPTFLOW_CALL ||
		instruction[-1].branch == IPTFLOW_CALL_INDIRECT);
}

static void run_indirect(struct cpu *cpu)
{
	const struct instruction *target = choose_target(cpu, cpu->bits);

	while (cpu->shape->spares_return_addresses && follows_call(target))
		target--;
	if (cpu->at->branch == IPTFLOW_CALL_INDIRECT)
		push_call(cpu);
	encode_indirect(&cpu->encoder, target->address);
	go_to(cpu, target);
}

static void run_far(struct cpu *cpu)
{
	const struct instruction *target = choose_target(cpu, 0);

	if (chooses(cpu, 2)) {
		leave(cpu, 0);
		return;
	}
	record(cpu, IPTFLOW_RANGE, target->address);
	transfer(cpu, TIP, target);
}

static void run_plain(struct cpu *cpu)
{
	const struct instruction *instruction = cpu->at;
	uint64_t value;

	if (instruction->effect == (cpu->in_transaction ? EFFECT_XEND : EFFECT_XBEGIN)) {
		cpu->in_transaction = !cpu->in_transaction;
		encode_transaction(&cpu->encoder, cpu->in_transaction ? TSX_INSIDE : TSX_OUTSIDE);
		encode_ip(&cpu->encoder, FUP, instruction->address);
		record(cpu,
		       cpu->in_transaction ? IPTFLOW_TRANSACTION_BEGIN : IPTFLOW_TRANSACTION_COMMIT,
		       0);
	}
	record(cpu, IPTFLOW_RANGE, instruction[1].address);
	if (instruction->effect == EFFECT_MOV_CR3)
		encode_paging(&cpu->encoder, CR3);
	if (instruction->effect == EFFECT_PTWRITE) {
		value = random_below(one_in(2) ? UINT64_MAX : UINT32_MAX);
		encode_ptwrite(&cpu->encoder, value, one_in(2) ? instruction->address : 0);
		record(cpu, IPTFLOW_VALUE, value);
	}
	cpu->at++;
}

/* Return: Whether the trace now shows that the instruction ran, and where it led. */
static bool run_instruction(struct cpu *cpu)
{
	const struct instruction *instruction = cpu->at;
	bool is_taken = true;

	switch (instruction->branch) {
	case IPTFLOW_NO_BRANCH:
		run_plain(cpu);
		return false;
	case IPTFLOW_CONDITIONAL:
		is_taken = choose(cpu, 8) < instruction->taken_in_8;
		if (is_taken && !instruction->target)
			break;
		encode_outcome(&cpu->encoder, is_taken);
		go_to(cpu, is_taken ? instruction->target : instruction + 1);
		return true;
	case IPTFLOW_JUMP:
	case IPTFLOW_CALL:
		if (!instruction->target)
			break;
		if (instruction->branch == IPTFLOW_CALL)
			push_call(cpu);
		go_to(cpu, instruction->target);
		return false;
	case IPTFLOW_JUMP_INDIRECT:
	case IPTFLOW_CALL_INDIRECT:
	case IPTFLOW_RETURN:
		if (cpu->program->shape.has_filters && chooses(cpu, 12))
			break;
		if (instruction->branch == IPTFLOW_RETURN)
			run_return(cpu);
		else
			run_indirect(cpu);
		return true;
	default:
		run_far(cpu);
		return true;
	}
	leave(cpu, instruction->segment->untraced);
	return true;
}

/* There are four laps to choose from, so that the same start can lead different ways. */
static void start_lap(struct cpu *cpu, uint32_t seed)
{
	const struct instruction *start;

	cpu->choices[0] = seed;
	cpu->choices[1] = seed >> 16;
	cpu->choices[2] = 0;
	start = choose_target(cpu, 0);
	cpu->choices[2] = random_below(4);
	cpu->depth = 0;
	cpu->remembered = 0;
	if (cpu->is_tracing)
		interrupt(cpu, start);
	else
		cpu->at = start;
}

struct run simulate(const struct program *program, const struct run_shape *shape)
{
	struct cpu cpu = { .program = program, .shape = shape, .encoder.habits = shape->encoding };
	uint32_t seed = random_below(UINT32_MAX);

	start_lap(&cpu, seed);
	cpu.bits = cpu.at->segment->bits;
	cpu.is_tracing = one_in(2);
	write_psb(&cpu);
	if (!cpu.is_tracing)
		enable(&cpu, cpu.at);
	for (size_t count = 1; cpu.encoder.size < shape->trace_size; count++) {
		if (shape->lap && count % shape->lap == 0)
			start_lap(&cpu, seed);
		while (one_in(shape->interrupt_rate))
			interrupt(&cpu, one_in(2) ? NULL : choose_target(&cpu, 0));
		while (one_in(shape->psb_rate))
			write_psb(&cpu);
		if (run_instruction(&cpu) && !cpu.in_transaction && one_in(shape->overflow_rate))
			overflow(&cpu);
	}
	disable_between_instructions(&cpu);
	cpu.run.trace = cpu.encoder.data;
	cpu.run.trace_size = cpu.encoder.size;
	return cpu.run;
}

void free_run(struct run *run)
{
	free(run->trace);
	free(run->steps);
}
