// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <pthread.h>

#include "lib/base/array.h"
#include "elements.h"
#include "insn.h"

#define LIBRARY "libopencsd_c_api.so.1"
/* Decoding can start at an A-Sync packet, which is so many zeros and then this byte. */
#define SYNC_ZEROS 11
#define SYNC_END 0x80
/* If an instruction's end wraps around to 0, OpenCSD reads outside of its cache of code. */
#define LAST_CODE_ADDRESS (UINT64_MAX - 4)

struct ipt_etm_decoder {
	dcd_tree_handle_t tree;
	struct ipt_etm_translator translator;
	/* The offset of the bytes that are being decoded. */
	uint64_t offset;
	bool is_synchronised;
	bool has_synchronised;
	/* While it looks for an A-Sync: the number of zeros just seen, and the bytes skipped so far. */
	size_t zeros;
	struct iptflow_item skip;
};

/* OpenCSD has a table of all decoders and a log of all errors, and locks neither. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	typeof(&ocsd_create_dcd_tree) create_tree;
	typeof(&ocsd_dt_create_decoder) create_decoder;
	typeof(&ocsd_dt_set_gen_elem_outfn) set_output;
	typeof(&ocsd_dt_add_callback_mem_acc) set_memory;
	typeof(&ocsd_dt_process_data) process;
	typeof(&ocsd_destroy_dcd_tree) destroy_tree;
} opencsd;

static int load_opencsd(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (!library)
		return ipt_fail(
			-ENOPKG,
			"CoreSight trace needs OpenCSD; on Debian, install libopencsd1 (%s)",
			dlerror());
	opencsd.create_tree = dlsym(library, "ocsd_create_dcd_tree");
	opencsd.create_decoder = dlsym(library, "ocsd_dt_create_decoder");
	opencsd.set_output = dlsym(library, "ocsd_dt_set_gen_elem_outfn");
	opencsd.set_memory = dlsym(library, "ocsd_dt_add_callback_mem_acc");
	opencsd.process = dlsym(library, "ocsd_dt_process_data");
	opencsd.destroy_tree = dlsym(library, "ocsd_destroy_dcd_tree");
	if (opencsd.create_tree && opencsd.create_decoder && opencsd.set_output &&
	    opencsd.set_memory && opencsd.process && opencsd.destroy_tree)
		return 0;
	opencsd.process = NULL;
	return ipt_fail(-ENOPKG, "%s lacks a function of OpenCSD's C API", LIBRARY);
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index,
					 uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
	struct ipt_etm_decoder *decoder = (struct ipt_etm_decoder *)context;

	/* The index has only the low bits of the offset, and its packet can be an earlier one. */
	ipt_etm_translate(&decoder->translator, element,
			  decoder->offset + (int32_t)(index - (uint32_t)decoder->offset));
	return OCSD_RESP_CONT;
}

static uint32_t read_memory(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
			    uint32_t size, uint8_t *bytes)
{
	const struct ipt_etm_translator *translator = context;

	size = translator->client->read(translator->client, &translator->who, address, bytes, size);
	if (translator->is_a64)
		ipt_arm_simplify_returns(bytes, size, address);
	return size;
}

/* The newest architecture has all branches of the older ones, so it serves for any A-profile CPU. */
static ocsd_err_t create_decoder(dcd_tree_handle_t tree, const struct ipt_etm_unit *unit)
{
	const uint32_t *idr = unit->idr;
	const ocsd_etmv4_cfg etm = {
		.reg_idr0 = idr[0],
		.reg_idr1 = idr[1],
		.reg_idr2 = idr[2],
		.reg_idr8 = idr[8],
		.reg_idr9 = idr[9],
		.reg_idr10 = idr[10],
		.reg_idr11 = idr[11],
		.reg_idr12 = idr[12],
		.reg_idr13 = idr[13],
		.reg_configr = unit->configr,
		.arch_ver = ARCH_AA64,
		.core_prof = profile_CortexA,
	};
	const ocsd_ete_cfg ete = {
		.reg_idr0 = idr[0],
		.reg_idr1 = idr[1],
		.reg_idr2 = idr[2],
		.reg_idr8 = idr[8],
		.reg_devarch = unit->devarch,
		.reg_configr = unit->configr,
		.arch_ver = ARCH_AA64,
		.core_prof = profile_CortexA,
	};
	unsigned char trace_id;

	if (unit->is_ete)
		return opencsd.create_decoder(tree, OCSD_BUILTIN_DCD_ETE,
					      OCSD_CREATE_FLG_FULL_DECODER, &ete, &trace_id);
	return opencsd.create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER,
				      &etm, &trace_id);
}

static int create_tree(struct ipt_etm_decoder *decoder, const struct ipt_etm_unit *unit)
{
	int error = opencsd.process ? 0 : load_opencsd();

	if (error)
		return error;
	decoder->tree = opencsd.create_tree(OCSD_TRC_SRC_SINGLE, 0);
	if (!decoder->tree)
		return ipt_fail_memory();
	if (create_decoder(decoder->tree, unit) ||
	    opencsd.set_output(decoder->tree, take_element, decoder) ||
	    opencsd.set_memory(decoder->tree, 0, LAST_CODE_ADDRESS, OCSD_MEM_SPACE_ANY, read_memory,
			       &decoder->translator))
		return ipt_fail(-EINVAL,
				"OpenCSD cannot decode the trace of a unit with these registers");
	return 0;
}

int ipt_etm_open(struct ipt_etm_decoder **decoder, const struct ipt_etm_unit *unit,
		 struct ipt_etm_client *client)
{
	struct ipt_etm_decoder *made = calloc(1, sizeof(*made));
	int error;

	*decoder = NULL;
	if (!made)
		return ipt_fail_memory();
	made->translator.client = client;
	pthread_mutex_lock(&lock);
	error = create_tree(made, unit);
	pthread_mutex_unlock(&lock);
	if (error)
		ipt_etm_close(made);
	else
		*decoder = made;
	return error;
}

/* Returns false if OpenCSD has given up. @used then says how far it came. */
static bool process(struct ipt_etm_decoder *decoder, ocsd_datapath_op_t operation,
		    const uint8_t *bytes, uint32_t size, uint32_t *used)
{
	ocsd_datapath_resp_t response;

	pthread_mutex_lock(&lock);
	response = opencsd.process(decoder->tree, operation, decoder->offset, size, bytes, used);
	pthread_mutex_unlock(&lock);
	return !OCSD_DATA_RESP_IS_FATAL(response);
}

static void reset(struct ipt_etm_decoder *decoder)
{
	ipt_etm_turn_off(&decoder->translator);
	process(decoder, OCSD_OP_RESET, NULL, 0, NULL);
	decoder->is_synchronised = false;
	decoder->zeros = 0;
	decoder->skip = (struct iptflow_item){};
}

static void give_up(struct ipt_etm_decoder *decoder, uint64_t offset)
{
	ipt_etm_break(&decoder->translator, (struct iptflow_item){ .kind = IPTFLOW_ERROR,
								   .cause = IPTFLOW_ERROR_BAD_TRACE,
								   .offset = offset });
	reset(decoder);
}

static void report_skip(struct ipt_etm_decoder *decoder, enum iptflow_cause cause)
{
	decoder->skip.kind = IPTFLOW_SKIP;
	decoder->skip.cause = cause;
	if (decoder->skip.bytes)
		ipt_etm_break(&decoder->translator, decoder->skip);
}

/* OpenCSD would pass over these bytes without a word. Returns how many have been used. */
static uint32_t synchronise(struct ipt_etm_decoder *decoder, const uint8_t *bytes, uint32_t size)
{
	static const uint8_t sync[SYNC_ZEROS + 1] = { [SYNC_ZEROS] = SYNC_END };
	struct iptflow_item *skip = &decoder->skip;
	uint32_t used;

	for (uint32_t at = 0; at < size; at++) {
		if (bytes[at] == SYNC_END && decoder->zeros >= SYNC_ZEROS) {
			report_skip(decoder, IPTFLOW_ERROR_NO_START);
			decoder->has_synchronised = true;
			decoder->is_synchronised =
				process(decoder, OCSD_OP_DATA, sync, sizeof(sync), &used);
			return at + 1;
		}
		if (!bytes[at]) {
			decoder->zeros++;
			continue;
		}
		if (!skip->bytes && bytes[at] == ETM_IGNORE_PACKET) {
			decoder->zeros = 0;
			continue;
		}
		if (!skip->bytes)
			skip->offset = decoder->offset + at - decoder->zeros;
		skip->bytes += decoder->zeros + 1;
		decoder->zeros = 0;
	}
	return size;
}

void ipt_etm_feed(struct ipt_etm_decoder *decoder, uint64_t offset, const uint8_t *bytes,
		  uint32_t size)
{
	for (uint32_t at = 0, used; at < size; at += used ?: 1) {
		decoder->offset = offset + at;
		used = 0;
		if (!decoder->is_synchronised)
			used = synchronise(decoder, bytes + at, size - at);
		else if (!process(decoder, OCSD_OP_DATA, bytes + at, size - at, &used) || !used)
			give_up(decoder, decoder->offset + used);
	}
}

void ipt_etm_end(struct ipt_etm_decoder *decoder)
{
	if (!decoder->is_synchronised)
		report_skip(decoder, IPTFLOW_ERROR_NO_RESTART);
	else if (!process(decoder, OCSD_OP_EOT, NULL, 0, NULL))
		give_up(decoder, decoder->offset);
	reset(decoder);
	decoder->translator.is_lost = false;
	decoder->translator.has_overflowed = false;
}

bool ipt_etm_has_synchronised(const struct ipt_etm_decoder *decoder)
{
	return decoder->has_synchronised;
}

struct ipt_etm_times ipt_etm_times(const struct ipt_etm_decoder *decoder)
{
	return decoder->translator.times;
}

void ipt_etm_close(struct ipt_etm_decoder *decoder)
{
	if (decoder && decoder->tree) {
		pthread_mutex_lock(&lock);
		opencsd.destroy_tree(decoder->tree);
		pthread_mutex_unlock(&lock);
	}
	free(decoder);
}
