// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/uaccess.h>

#include "../compat.h"
#include "../session/configure.h"
#include "../session/control.h"
#include "../session/flush.h"
#include "../session/lifetime.h"
#include "../sideband/request.h"
#include "blocks.h"
#include "device.h"
#include "file.h"
#include "map.h"
#include "read.h"

/* The structs' sizes in the first release, which no caller can fall short of. */
#define FIRST_ANSWER_SIZE 136
#define FIRST_BLOCKS_SIZE 40
#define FIRST_CAPS_SIZE 72
#define FIRST_CONFIG_SIZE 312
#define FIRST_FOLLOW_SIZE 144
#define FIRST_RECORD_SIZE 80
#define FIRST_SIDEBAND_SIZE 176
#define FIRST_STATUS_SIZE 104

static_assert(sizeof(struct ipt_blocks) >= FIRST_BLOCKS_SIZE);
static_assert(sizeof(struct ipt_caps) >= FIRST_CAPS_SIZE);
static_assert(offsetofend(struct ipt_config, refusal) == FIRST_CONFIG_SIZE);
static_assert(offsetofend(struct ipt_follow, refusal) == FIRST_FOLLOW_SIZE);
static_assert(sizeof(struct ipt_sideband_answer) >= FIRST_ANSWER_SIZE);
static_assert(sizeof(struct ipt_sideband_record) == FIRST_RECORD_SIZE);
static_assert(offsetofend(struct ipt_sideband_config, refusal) == FIRST_SIDEBAND_SIZE);
static_assert(sizeof(struct ipt_status) >= FIRST_STATUS_SIZE);
static_assert(sizeof(struct ipt_event) == 32);

static int ipt_open(struct inode *inode, struct file *file)
{
	int cpu = ipt_device_cpu(inode);

	if (!ipt_device_can_open(cpu))
		return -ENODEV;
	file->private_data = ipt_session_open(cpu, file->f_cred);
	if (!file->private_data)
		return -ENOMEM;
	return stream_open(inode, file);
}

static int ipt_release(struct inode *inode, struct file *file)
{
	ipt_sideband_close(file->private_data);
	ipt_session_close(file->private_data);
	return 0;
}

static int read_size(const void __user *from, u32 least)
{
	u32 size;

	if (get_user(size, (const u32 __user *)from))
		return -EFAULT;
	if (size < least)
		return -EINVAL;
	return size > PAGE_SIZE ? -E2BIG : (int)size;
}

/*
 * Copy as much of the @known bytes of @reply as the caller has room for, and zero the rest of that
 * room. The struct's first field, its size, is set to the number copied.
 */
static int copy_reply(void __user *to, void *reply, u32 known, u32 least)
{
	int size = read_size(to, least);

	if (size < 0)
		return size;
	known = min_t(u32, known, size);
	*(u32 *)reply = known;
	if (copy_to_user(to, reply, known) || clear_user(to + known, size - known))
		return -EFAULT;
	return 0;
}

/*
 * Read a request whose first version, of @least bytes, ends in @refusal. The caller's
 * refusal is cleared too, so a struct that cannot be written fails before anything changes.
 */
static int copy_request(void *request, u32 known, u32 least, struct ipt_refusal *refusal,
			void __user *from)
{
	void __user *answer = from + least - sizeof(*refusal);
	int size = read_size(from, least);
	int error = size < 0 ? size : copy_struct_from_user(request, known, from, size);

	/* A struct that is too short has no place for a refusal. */
	if (error == -EINVAL || error == -EFAULT)
		return error;
	*refusal = (struct ipt_refusal){};
	if (error)
		topa_refuse(refusal, "size", 0, "covers fields that this driver does not know");
	*(u32 *)request = size;
	return copy_to_user(answer, refusal, sizeof(*refusal)) ? -EFAULT : error;
}

static int refuse(struct ipt_refusal __user *to, const struct ipt_refusal *refusal, int error)
{
	return copy_to_user(to, refusal, sizeof(*refusal)) ? -EFAULT : error;
}

static int configure(struct ipt_session *session, struct ipt_config __user *user)
{
	struct ipt_config config;
	int error;

	error = copy_request(&config, sizeof(config), FIRST_CONFIG_SIZE, &config.refusal, user);
	if (error)
		return error;
	error = ipt_control_configure(session, &config);
	if (error)
		return refuse(&user->refusal, &config.refusal, error);
	return copy_to_user(user, &config, FIRST_CONFIG_SIZE) ? -EFAULT : 0;
}

static int follow(struct ipt_session *session, struct ipt_follow __user *user)
{
	struct ipt_follow request;
	int error;

	error = copy_request(&request, sizeof(request), FIRST_FOLLOW_SIZE, &request.refusal, user);
	if (error)
		return error;
	error = ipt_control_follow(session, &request);
	return error ? refuse(&user->refusal, &request.refusal, error) : 0;
}

static int get_caps(struct ipt_session *session, void __user *user)
{
	struct ipt_caps caps;

	ipt_configure_caps(session, &caps);
	return copy_reply(user, &caps, sizeof(caps), FIRST_CAPS_SIZE);
}

static int get_status(struct ipt_session *session, void __user *user)
{
	struct ipt_status status = {};

	if (ipt_session_is_configured(session)) {
		u32 state = ipt_reader_state(&session->writer);
		u64 head = ipt_reader_head(&session->writer);

		/* Read in the order that uapi/ipt.h asks of any reader. */
		status = *session->writer.status;
		status.state = state;
		status.head = head;
	}
	return copy_reply(user, &status, sizeof(status), FIRST_STATUS_SIZE);
}

static int get_blocks(struct ipt_session *session, struct ipt_blocks __user *user)
{
	int size = read_size(user, FIRST_BLOCKS_SIZE);
	struct ipt_blocks request;
	int error = size < 0 ? size : copy_struct_from_user(&request, sizeof(request), user, size);

	if (!error)
		error = ipt_blocks_sum(session, &request);
	return error ?: put_user(request.count, &user->count);
}

static int open_sideband(struct ipt_session *session, struct ipt_sideband_config __user *user)
{
	struct ipt_sideband_config config;
	int error;

	error = copy_request(&config, sizeof(config), FIRST_SIDEBAND_SIZE, &config.refusal, user);
	if (error)
		return error;
	error = ipt_sideband_open(session, &config);
	return error ? refuse(&user->refusal, &config.refusal, error) : 0;
}

static int get_record(struct ipt_session *session, struct ipt_sideband_record __user *user)
{
	int size = read_size(user, FIRST_RECORD_SIZE);
	struct ipt_sideband_record request;

	if (size < 0)
		return size;
	if (copy_from_user(&request, user, sizeof(request)) ||
	    clear_user(user + 1, size - sizeof(request)))
		return -EFAULT;
	return ipt_sideband_next(session, &request, user);
}

static int answer_record(struct ipt_session *session, struct ipt_sideband_answer __user *user)
{
	int size = read_size(user, FIRST_ANSWER_SIZE);
	struct ipt_sideband_answer answer;
	int error = size < 0 ? size : copy_struct_from_user(&answer, sizeof(answer), user, size);

	return error ?: ipt_sideband_answer(session, &answer);
}

/* Inlined, these would make every start and stop set up their stack frame. */
static noinline_for_stack long rarer_ioctl(struct ipt_session *session, unsigned int command,
					   void __user *user)
{
	switch (command) {
	case IPT_IOC_CAPS:
		return get_caps(session, user);
	case IPT_IOC_CONFIGURE:
		return configure(session, user);
	case IPT_IOC_FOLLOW:
		return follow(session, user);
	case IPT_IOC_STATUS:
		return get_status(session, user);
	case IPT_IOC_BLOCKS:
		return get_blocks(session, user);
	case IPT_IOC_SIDEBAND:
		return open_sideband(session, user);
	case IPT_IOC_SCAN:
		return ipt_sideband_scan(session, (unsigned long)user);
	case IPT_IOC_RECORD:
		return get_record(session, user);
	case IPT_IOC_RECORD_FILE:
		return ipt_sideband_file(session);
	case IPT_IOC_ANSWER:
		return answer_record(session, user);
	default:
		return -ENOTTY;
	}
}

static long ipt_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct ipt_session *session = file->private_data;

	switch (command) {
	case IPT_IOC_START:
		return ipt_control_start(session, argument);
	case IPT_IOC_STOP:
		ipt_control_stop(session);
		return 0;
	case IPT_IOC_NEXT_RUN:
		return argument ? -EINVAL : ipt_control_next_run(session);
	case IPT_IOC_FLUSH:
		if (ipt_session_is_configured(session))
			ipt_flush(session);
		return 0;
	default:
		return rarer_ioctl(session, command, (void __user *)argument);
	}
}

const struct file_operations ipt_file_operations = {
	.owner = THIS_MODULE,
	.open = ipt_open,
	.release = ipt_release,
	.read_iter = ipt_read,
	.splice_read = copy_splice_read,
	.poll = ipt_poll,
	.mmap = ipt_mmap,
	.unlocked_ioctl = ipt_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
