// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes a perf.data file. perf finds a CPU's task by comparing times, which is not
 * exact. So each thread gets a stream of its own, of its pieces in order.
 */
#include <search.h>
#include <sys/mman.h>

#include "lib/store/perf_format.h"
#include "topa/types.h"
#include "export.h"
#include "lib/image/binary.h"
#include "pieces.h"

/* Any number does for the PMU's type. */
#define PMU_TYPE 8
#define EVENT_ID 1

struct sample_id {
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t identifier;
};

/* A thread, or a process. */
struct task {
	int id;
	uint32_t index;
	/* What perf has last been told of it. */
	const struct ipt_program *program;
	const struct iptflow_code *code;
};

static FILE *out;
static struct ipt_timebase timebase;
/* Of the records being written. */
static struct sample_id sample;
/* Trees of struct task, for tsearch(). */
static void *threads, *processes;

static void pad(uint64_t size)
{
	fwrite("\0\0\0\0\0\0\0", 1, -size % 8, out);
}

/* @header begins a record of @size bytes. */
static void write_record(struct perf_event_header *header, size_t size, const char *text)
{
	size_t length = text ? strnlen(text, 4095) : 0;

	header->size = size + (text ? (length + 8) / 8 * 8 : 0) + sizeof(sample);
	fwrite(header, size, 1, out);
	if (text) {
		fwrite(text, 1, length, out);
		fputc('\0', out);
		pad(length + 1);
	}
	fwrite(&sample, sizeof(sample), 1, out);
}

/* Just before @tsc, so that perf has seen the record when its decoder gets there. */
static void set_time(uint64_t tsc)
{
	sample.time = tsc ? topa_max(ipt_timebase_ns(&timebase, tsc), 2) - 1 : 0;
}

/* perf has one linear function for the whole file. */
static void choose_timebase(void)
{
	const struct ipt_timebase *given = &input->capture.timebase;
	double ns_per_tick = given->tsc_khz ? 1e6 / given->tsc_khz : 1;
	uint32_t shift = 31;

	timebase = *given;
	if (given->mult)
		return;
	if (given->pair_count > 2) {
		const struct ipt_time_pair *last = &given->pairs[given->pair_count - 1];

		ns_per_tick = (double)(last->ns - given->pairs->ns) /
			      (double)(last->tsc - given->pairs->tsc);
	}
	while (shift && ns_per_tick * (double)TOPA_BIT(shift) >= UINT32_MAX)
		shift--;
	ipt_timebase_set_perf(&timebase, 0, (uint32_t)(ns_per_tick * (double)TOPA_BIT(shift)),
			      shift);
	if (given->pair_count)
		timebase.zero = given->pairs->ns - ipt_timebase_ns(&timebase, given->pairs->tsc);
}

static void write_info(void)
{
	char *filters = export_perf_filters();
	size_t length = strlen(filters);
	struct perf_pt_info info = {
		.header = { PERF_USER_AUXTRACE_INFO, 0,
			    sizeof(info) + (length ? (length + 8) / 8 * 8 : 0) },
		.type = PERF_AUXTRACE_INTEL_PT,
		.pmu_type = PMU_TYPE,
		.time_shift = timebase.shift,
		.time_mult = timebase.mult,
		.time_zero = timebase.zero,
		.has_time_zero = 1,
		.tsc_bit = PERF_PT_TSC,
		.noretcomp_bit = PERF_PT_NORETCOMP,
		.mtc_bit = PERF_PT_MTC,
		.mtc_period_bits = 15 << PERF_PT_MTC_PERIOD_SHIFT,
		.cyc_bit = PERF_PT_CYC,
		.nominal_ratio = input->capture.clock.nominal_ratio,
		.filter_length = length,
	};

	if (ipt_clock_mtc_ticks(&input->capture.clock)) {
		info.tsc_numerator = input->capture.clock.tsc_numerator;
		info.tsc_denominator = input->capture.clock.tsc_denominator;
	}
	fwrite(&info, sizeof(info), 1, out);
	if (length) {
		fwrite(filters, length + 1, 1, out);
		pad(length + 1);
	}
	free(filters);
}

static uint64_t make_config(void)
{
	static const struct {
		uint32_t flag;
		uint64_t bit;
	} bits[] = {
		{ IPT_TRACE_CYC, PERF_PT_CYC },
		{ IPT_TRACE_NO_RET_COMPRESSION, PERF_PT_NORETCOMP },
		{ IPT_TRACE_PTWRITE, PERF_PT_PTWRITE },
		{ IPT_TRACE_PTWRITE_FUP, PERF_PT_PTWRITE_FUP },
		{ IPT_TRACE_POWER_EVENTS, PERF_PT_POWER_EVENTS },
		{ IPT_TRACE_EVENT_TRACE, PERF_PT_EVENT_TRACE },
		{ IPT_TRACE_NO_TNT, PERF_PT_NO_TNT },
		{ IPT_TRACE_NO_BRANCHES, PERF_PT_BRANCHES },
	};
	uint64_t config = PERF_PT_PASS_THROUGH | PERF_PT_BRANCHES |
			  (input->info.first_tsc ? PERF_PT_TSC : 0);

	if (input->capture.clock.has_mtc_period)
		config |= PERF_PT_MTC | input->capture.clock.mtc_period << PERF_PT_MTC_PERIOD_SHIFT;
	for (size_t n = 0; n < ARRAY_SIZE(bits); n++)
		if (input->capture.flags & bits[n].flag)
			config ^= bits[n].bit;
	return config;
}

static void write_event(void)
{
	uint32_t levels = input->capture.flags & (IPT_TRACE_USER | IPT_TRACE_KERNEL);
	struct perf_section ids = { sizeof(struct perf_file_header), sizeof(uint64_t) };
	struct perf_event_attr attr = {
		.type = PMU_TYPE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = make_config(),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.exclude_user = levels == IPT_TRACE_KERNEL,
		.exclude_kernel = levels == IPT_TRACE_USER,
		.sample_id_all = 1,
		.context_switch = 1,
	};

	fwrite(&sample.identifier, sizeof(sample.identifier), 1, out);
	fwrite(&attr, attr.size, 1, out);
	fwrite(&ids, sizeof(ids), 1, out);
}

static void write_event_name(void)
{
	struct {
		struct perf_event_header header;
		uint64_t type, id;
		char name[16];
	} update = { { PERF_USER_EVENT_UPDATE, 0, sizeof(update) },
		     PERF_UPDATE_NAME,
		     EVENT_ID,
		     "intel_pt//" };

	fwrite(&update, sizeof(update), 1, out);
}

static void write_mapping(const struct ipt_visible *span)
{
	const struct ipt_region *region = span->region;
	const struct ipt_binary *binary = region->binary;
	char *path = binary ? realpath(binary->path, NULL) : NULL;
	struct perf_mmap2 record = {
		.mmap = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 },
			  sample.pid,
			  sample.tid,
			  span->start,
			  span->end - span->start,
			  region->offset + (span->start - region->start) },
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
	};
	const char *id = binary ? binary->build_id : region->build_id;

	for (; strlen(id) >= 2 && record.build_id_size < sizeof(record.build_id); id += 2)
		record.build_id[record.build_id_size++] =
			strtoul((char[]){ id[0], id[1], '\0' }, NULL, 16);
	if (record.build_id_size)
		record.mmap.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	/* perf would take a file of another build for the right one. */
	write_record(&record.mmap.header, sizeof(record), path ? path : "//anon");
	free(path);
}

/* Writes the mappings in user space between two addresses that @code has, and @before does not. */
static void write_code(const struct iptflow_code *code, const struct iptflow_code *before,
		       uint64_t from, uint64_t to)
{
	struct ipt_visible now = { .end = from }, then;

	while (now.end < to && ipt_image_next(&code->image, now.end, &now) && now.start < to &&
	       (int64_t)now.start >= 0)
		if (!before || !ipt_image_find(&before->image, now.start, &then) ||
		    then.region != now.region || then.end < now.end)
			write_mapping(&now);
}

/* perf takes the kernel's place from this. */
static void write_kernel(void)
{
	const struct ipt_binary *kernel = ipt_programs_kernel(input->programs);
	struct perf_mmap record = {
		{ PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0 }, -1, 0, 0, 0, 0
	};

	if (!kernel)
		return;
	record.address = kernel->segments->address;
	record.length = kernel->segments->size;
	record.offset = record.address;
	write_record(&record.header, sizeof(record), "[kernel.kallsyms]_text");
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static struct task *task_of(void **tasks, int id, uint32_t *count)
{
	struct task key = { .id = id, .index = *count };
	struct task **slot = must(tsearch(&key, tasks, compare_tasks));

	if (*slot == &key) {
		*slot = copy_of(&key, sizeof(key));
		++*count;
	}
	return *slot;
}

static void write_name(int tid, const char *name, bool is_exec)
{
	struct perf_comm record = {
		{ PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, 0 }, sample.pid, tid
	};
	char cut[16];

	snprintf(cut, sizeof(cut), "%s", name);
	write_record(&record.header, sizeof(record), cut);
}

/*
 * Tells perf of the generations of code that @process has up to @tsc. Each differs from the one
 * before only in the mappings of its own time, so no others are compared.
 */
static void write_generations(struct task *process, uint64_t tsc)
{
	const struct iptflow_code *last = ipt_program_code(process->program, UINT64_MAX);
	struct sample_id earlier = sample;

	if (sample.pid != process->id) {
		sample.pid = process->id;
		sample.tid = process->id;
	}
	while (process->code < ipt_program_code(process->program, tsc)) {
		const struct iptflow_code *code = ++process->code;
		uint64_t until = code < last ? code[1].since : UINT64_MAX;

		set_time(code->since);
		for (const struct ipt_record *const *at =
			     export_perf_records(process->id, code->since);
		     *at && (*at)->pid == process->id && (*at)->tsc < until; at++) {
			if ((*at)->type == RECORD_MAP)
				write_code(code, code - 1, (*at)->mapping.start,
					   (*at)->mapping.end);
			else if (((*at)->type == RECORD_EXEC || (*at)->type == RECORD_FORK) &&
				 (*at)->tsc > code->since)
				break;
		}
	}
	sample = earlier;
}

/*
 * If perf knows the parent of the piece's new process, has it copy the parent's mappings. Returns
 * the code that the process then has, or NULL.
 */
static const struct iptflow_code *write_fork(const struct ipt_piece *piece)
{
	const struct ipt_record *first = *export_perf_records(sample.pid, 0);
	struct perf_fork record = { .header.type = PERF_RECORD_FORK,
				    .pid = sample.pid,
				    .tid = sample.pid,
				    .time = sample.time };
	struct task **parent;

	if (!first || first->pid != sample.pid || first->type != RECORD_FORK || piece->is_exec ||
	    !piece->tsc)
		return NULL;
	parent = tfind(&(struct task){ .id = first->parent }, &processes, compare_tasks);
	if (!parent || !(*parent)->program)
		return NULL;
	write_generations(*parent, piece->tsc);
	record.parent = first->parent;
	record.parent_tid = first->parent;
	write_record(&record.header, sizeof(record), NULL);
	return ipt_program_code((*parent)->program, piece->tsc);
}

/* Tells perf the names of the piece's thread and process, and the code up to the piece's end. */
static void write_task(struct task *thread, const struct ipt_piece *piece)
{
	static uint32_t process_count;
	const struct iptflow_thread *owner = piece->thread;
	struct task *process = task_of(&processes, sample.pid, &process_count);
	const struct iptflow_code *inherited = process->program ? NULL : write_fork(piece);
	struct perf_event_header switch_in = { .type = PERF_RECORD_SWITCH };

	if (process->program != piece->program && sample.tid != sample.pid)
		write_name(sample.pid, owner->name, false);
	if (thread->program != piece->program)
		write_name(sample.tid,
			   owner->tid ? owner->thread_name : base_name(piece->stream->name),
			   piece->is_exec);
	if (piece->is_switch || !thread->program)
		write_record(&switch_in, sizeof(switch_in), NULL);
	thread->program = piece->program;
	if (process->program != piece->program) {
		process->program = piece->program;
		process->code = ipt_program_code(piece->program, piece->tsc);
		write_code(process->code, inherited, 0, UINT64_MAX);
	}
	write_generations(process, piece->end_tsc);
}

static void write_piece(const struct ipt_piece *piece, uint64_t end, void *unused)
{
	static uint32_t thread_count;
	const struct iptflow_thread *owner = piece->thread;
	int stream_id = FIRST_STREAM_ID + (int)owner->stream;
	struct task *thread;
	struct perf_auxtrace record;

	if (piece->from >= end)
		return;
	sample.tid = owner->tid ? owner->tid : stream_id;
	sample.pid = owner->tid ? owner->pid : stream_id;
	sample.cpu = owner->cpu < 0 ? 0 : owner->cpu;
	set_time(piece->tsc);
	thread = task_of(&threads, sample.tid, &thread_count);
	write_task(thread, piece);
	record = (struct perf_auxtrace){
		.header = { PERF_USER_AUXTRACE, 0, sizeof(record) },
		.size = (end - piece->from + 7) / 8 * 8,
		.reference = piece->tsc,
		.index = thread->index,
		.tid = sample.tid,
		.cpu = -1,
	};
	fwrite(&record, sizeof(record), 1, out);
	copy_bytes(out, &piece->stream->trace, piece->from, end);
	pad(end - piece->from);
}

/* The index of the trace is empty, but perf script offers less without one. */
static void write_features(struct perf_file_header *header)
{
	struct {
		uint32_t length;
		char text[68];
	} values[3] = { { sizeof(values->text), "x86_64" }, { sizeof(values->text), "" } };
	uint64_t offset = header->data.offset + header->data.size +
			  ARRAY_SIZE(values) * sizeof(struct perf_section);

	snprintf(values[1].text, sizeof(values->text), "GenuineIntel,%u,%u,%u",
		 input->capture.family, input->capture.model, input->capture.stepping);
	header->features[0] = TOPA_BIT(PERF_FEATURE_ARCH) | TOPA_BIT(PERF_FEATURE_CPUID) |
			      TOPA_BIT(PERF_FEATURE_AUXTRACE);
	for (size_t n = 0; n < ARRAY_SIZE(values); n++)
		fwrite(&(struct perf_section){ offset + n * sizeof(*values), sizeof(*values) },
		       sizeof(struct perf_section), 1, out);
	fwrite(values, sizeof(values), 1, out);
}

/* The export has no place for these, and perf would walk the old bytes without a word. */
static void warn_of_changing_code(void)
{
	bool has_user_code = false, has_kernel_code = false;

	for (size_t n = 0; n < input->capture.record_count; n++) {
		const struct ipt_record *record = &input->capture.records[n];

		has_user_code |= record->type == RECORD_PAGES || record->type == RECORD_JITDUMP ||
				 (record->is_uncertain && *record->build_id);
		has_kernel_code |= record->type >= RECORD_KERNEL_PATCH &&
				   record->type != RECORD_KERNEL_SECTION &&
				   (record->tsc >= input->info.first_tsc ||
				    record->type != RECORD_KERNEL_PATCH);
	}
	if (has_user_code)
		warn("the export lacks JIT code and copies of memory; what perf decodes there is uncertain");
	if (has_kernel_code)
		warn("the export lacks the changes to the kernel's code; what perf decodes there is uncertain");
}

int export_perf(FILE *to)
{
	struct perf_file_header header = {
		.magic = PERF_MAGIC,
		.size = sizeof(header),
		.attr_size = PERF_ATTR_SIZE_VER5 + sizeof(struct perf_section),
	};
	uint64_t gaps;

	out = to;
	check(ipt_flow_load_code(input));
	if (input->capture.kind == INPUT_PERF) {
		copy_bytes(out, &input->capture.whole, 0, input->capture.whole.size);
		return input_finish(0);
	}
	warn_of_changing_code();
	sample.identifier = EVENT_ID;
	choose_timebase();
	fwrite(&header, sizeof(header), 1, out);
	write_event();
	header.attrs = (struct perf_section){ sizeof(header) + sizeof(uint64_t), header.attr_size };
	header.data.offset = header.attrs.offset + header.attrs.size;
	write_event_name();
	write_info();
	write_kernel();
	gaps = export_pieces(write_piece, NULL);
	header.data.size = ftello(out) - header.data.offset;
	write_features(&header);
	if (!fseeko(out, 0, SEEK_SET))
		fwrite(&header, sizeof(header), 1, out);
	return input_finish(gaps);
}
