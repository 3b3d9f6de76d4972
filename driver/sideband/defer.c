// SPDX-License-Identifier: GPL-2.0
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/slab.h>

#include "defer.h"
#include "queue.h"

/* Work is replaced as it starts, so only tasks that are preempted just then use up the spares. */
#define SPARES (64 + 4 * num_online_cpus())

/**
 * struct work - The private data of one of the files
 * @link: its place among a sideband's spares
 * @file: the file
 * @sideband: with a reference, once the work has been handed out; or else NULL
 * @task: who is to run it
 * @run: what to run
 * @first: the first argument
 * @second: the second
 */
struct work {
	struct list_head link;
	struct file *file;
	struct ipt_sideband *sideband;
	struct task_struct *task;
	ipt_work_fn run;
	u64 first;
	u64 second;
};

static int run_work(struct inode *inode, struct file *file)
{
	struct work *work = file->private_data;

	if (work->sideband) {
		ipt_defer_refill(work->sideband);
		/* fput() hands the file to a kernel thread if its caller cannot run task work. */
		if (work->task == current)
			work->run(work->sideband, work->first, work->second);
		else
			ipt_queue_lose(work->sideband, -ECANCELED);
		ipt_sideband_put(work->sideband);
	}
	kfree(work);
	return 0;
}

static const struct file_operations work_operations = { .owner = THIS_MODULE, .release = run_work };

static int add_spare(struct ipt_sideband *sideband)
{
	struct work *work = kzalloc(sizeof(*work), GFP_KERNEL_ACCOUNT);
	struct file *file;

	if (!work)
		return -ENOMEM;
	file = anon_inode_getfile("[ipt-work]", &work_operations, work, O_RDONLY);
	if (IS_ERR(file)) {
		kfree(work);
		return PTR_ERR(file);
	}
	work->file = file;
	spin_lock_irq(&sideband->lock);
	if (ipt_sideband_is_open(sideband)) {
		list_add(&work->link, &sideband->spares);
		WRITE_ONCE(sideband->spare_count, sideband->spare_count + 1);
		file = NULL;
	}
	spin_unlock_irq(&sideband->lock);
	if (file)
		fput(file);
	return 0;
}

int ipt_defer_refill(struct ipt_sideband *sideband)
{
	int error = 0;

	while (!error && ipt_sideband_is_open(sideband) &&
	       READ_ONCE(sideband->spare_count) < SPARES)
		error = add_spare(sideband);
	return error;
}

static struct work *take_spare(struct ipt_sideband *sideband)
{
	unsigned long flags;
	struct work *work;

	spin_lock_irqsave(&sideband->lock, flags);
	work = list_first_entry_or_null(&sideband->spares, typeof(*work), link);
	if (work) {
		list_del(&work->link);
		WRITE_ONCE(sideband->spare_count, sideband->spare_count - 1);
	}
	spin_unlock_irqrestore(&sideband->lock, flags);
	return work;
}

void ipt_defer(struct ipt_sideband *sideband, ipt_work_fn run, u64 first, u64 second)
{
	struct work *work = take_spare(sideband);

	if (!work) {
		ipt_queue_lose(sideband, -ENOBUFS);
		return;
	}
	refcount_inc(&sideband->references);
	work->sideband = sideband;
	work->task = current;
	work->run = run;
	work->first = first;
	work->second = second;
	fput(work->file);
}

static void wait_for_answer(struct ipt_sideband *sideband, u64 number, u64 unused)
{
	ipt_queue_wait(sideband, number);
}

void ipt_defer_wait(struct ipt_sideband *sideband, u64 number)
{
	if (number)
		ipt_defer(sideband, wait_for_answer, number, 0);
}

void ipt_defer_close(struct ipt_sideband *sideband)
{
	for (struct work *work; (work = take_spare(sideband));)
		fput(work->file);
}
