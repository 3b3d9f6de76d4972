// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/namei.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../compat.h"
#include "files.h"

/* Beyond this many files with slots, the one that was answered for longest ago is forgotten. */
#define MOST_FILES 1024

/**
 * struct slot_file - A file in which slots lie
 * @link: its place in the sideband's list
 * @inode: from inode_id()
 * @id: that of its latest record
 * @answer: has the slots
 */
struct slot_file {
	struct list_head link;
	u64 inode;
	u64 id;
	struct ipt_sideband_answer answer;
};

/* This pins nothing. The address of an inode cannot change while its file is mapped. */
static u64 inode_id(const struct ipt_sideband *sideband, const struct file *file)
{
	const struct inode *inode = file_inode(file);

	return siphash_3u64((uintptr_t)inode, inode->i_ino, inode->i_generation, &sideband->key);
}

static u64 content_id(const struct ipt_sideband *sideband, const struct inode *inode)
{
	struct timespec64 written = inode_get_mtime(inode);

	return siphash_3u64(i_size_read(inode), written.tv_sec, written.tv_nsec, &sideband->key);
}

static u64 *final_id_slot(struct ipt_sideband *sideband, u64 id)
{
	return &sideband->final_ids[id % IPT_FINAL_IDS];
}

bool ipt_files_describe(struct ipt_sideband *sideband, struct ipt_entry *entry,
			struct task_struct *task, struct vm_area_struct *vma)
{
	struct ipt_sideband_record *record = &entry->record;

	if (vma->vm_file) {
		struct timespec64 changed = inode_get_ctime(file_inode(vma->vm_file));

		entry->path = *file_user_path(vma->vm_file);
		path_get(&entry->path);
		entry->inode = inode_id(sideband, vma->vm_file);
		entry->content = content_id(sideband, file_inode(vma->vm_file));
		entry->thread = get_task_pid(task, PIDTYPE_PID);
		entry->may_read_memory = ipt_permit_memory(&sideband->rights, task, vma->vm_mm);
		record->flags |= IPT_RECORD_HAS_FILE;
		record->offset = (vma->vm_pgoff << PAGE_SHIFT) + record->start - vma->vm_start;
		record->id = siphash_4u64(entry->inode, entry->content, changed.tv_sec,
					  changed.tv_nsec, &sideband->key);
	} else if (vma->vm_start == (uintptr_t)vma->vm_mm->context.vdso) {
		record->flags |= IPT_RECORD_VDSO;
		record->offset = record->start - vma->vm_start;
		record->id =
			siphash_1u64((uintptr_t)vma->vm_mm->context.vdso_image, &sideband->key);
	} else {
		record->id = siphash_3u64(task->tgid, task->group_leader->start_time,
					  task->self_exec_id, &sideband->key);
	}
	/* Pairs with ipt_files_answer(), so that the file's slots are found too. */
	return smp_load_acquire(final_id_slot(sideband, record->id)) != record->id;
}

static struct slot_file *find_file(struct ipt_sideband *sideband, u64 inode)
{
	struct slot_file *file;

	lockdep_assert_held(&sideband->files_lock);
	list_for_each_entry(file, &sideband->files, link)
		if (file->inode == inode)
			return file;
	return NULL;
}

/* The next mapping of the file waits for an answer again. */
static void forget_file(struct ipt_sideband *sideband, struct slot_file *file)
{
	cmpxchg(final_id_slot(sideband, file->id), file->id, 0);
	list_del(&file->link);
	WRITE_ONCE(sideband->file_count, sideband->file_count - 1);
	kfree(file);
}

static int replace_slots(struct ipt_sideband *sideband, const struct ipt_entry *entry,
			 const struct ipt_sideband_answer *answer)
{
	struct slot_file *file = NULL, *old;

	if (memchr_inv(answer->slots, 0, sizeof(answer->slots))) {
		file = kmalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
		if (!file)
			return -ENOMEM;
		*file = (struct slot_file){ .inode = entry->inode,
					    .id = entry->record.id,
					    .answer = *answer };
	}
	mutex_lock(&sideband->files_lock);
	old = find_file(sideband, entry->inode);
	if (!old && file && sideband->file_count == MOST_FILES)
		old = list_last_entry(&sideband->files, typeof(*old), link);
	if (file) {
		list_add(&file->link, &sideband->files);
		WRITE_ONCE(sideband->file_count, sideband->file_count + 1);
	}
	if (old)
		forget_file(sideband, old);
	mutex_unlock(&sideband->files_lock);
	return 0;
}

int ipt_files_answer(struct ipt_sideband *sideband, const struct ipt_entry *entry,
		     const struct ipt_sideband_answer *answer)
{
	int error = entry->path.dentry ? replace_slots(sideband, entry, answer) : 0;

	if (error || !(answer->flags & IPT_ANSWER_FINAL))
		return error;
	/* Pairs with ipt_files_describe(). */
	smp_store_release(final_id_slot(sideband, entry->record.id), entry->record.id);
	return 0;
}

/* Return a bit for each slot that lies in @vma, but has its place already. */
static unsigned long find_in_mapping(const struct ipt_sideband_answer *answer,
				     const struct vm_area_struct *vma, struct ipt_places *places)
{
	unsigned long repeated = 0;

	for (unsigned int n = 0; n < IPT_SLOTS; n++) {
		u64 inside = answer->slots[n].offset - (vma->vm_pgoff << PAGE_SHIFT);
		u64 start = vma->vm_start + inside, length = answer->slots[n].length;

		if (!length || inside >= vma->vm_end - vma->vm_start)
			continue;
		if (places->slots[n].end) {
			repeated |= BIT(n);
			continue;
		}
		/* A range may go on in the file's next mapping, but never into the kernel. */
		places->slots[n].start = start;
		places->slots[n].end = start + min_t(u64, length, TASK_SIZE_MAX - start);
	}
	return repeated;
}

unsigned long ipt_files_find_places(struct ipt_sideband *sideband, struct mm_struct *mm,
				    struct ipt_places *places)
{
	unsigned long repeated = 0;

	*places = (struct ipt_places){};
	if (!sideband->file_count)
		return 0;
	for (struct vm_area_struct *vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end)) {
		const struct slot_file *file = NULL;

		if ((vma->vm_flags & VM_EXEC) && vma->vm_file)
			file = find_file(sideband, inode_id(sideband, vma->vm_file));
		if (file)
			repeated |= find_in_mapping(&file->answer, vma, places);
		cond_resched();
	}
	return repeated;
}

/* Tell whether the caller's credentials get to @path by its name, through every folder above it. */
static bool is_reachable(const struct path *path)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL);
	const char *name = buffer ? d_path(path, buffer, PATH_MAX) : NULL;
	struct path found;
	bool is_same = false;

	if (!IS_ERR_OR_NULL(name) && !kern_path(name, 0, &found)) {
		is_same = d_inode(found.dentry) == d_inode(path->dentry);
		path_put(&found);
	}
	kfree(buffer);
	return is_same;
}

/*
 * A file's own mode says too little: a memfd's is 0777, and a private folder hides files that all
 * may read. So whoever may not read the process's memory gets only what open() would give.
 */
static struct file *open_if_allowed(const struct ipt_entry *entry)
{
	int error = -EACCES;

	if (entry->may_read_memory || is_reachable(&entry->path))
		error = path_permission(&entry->path, MAY_READ);
	if (error)
		return ERR_PTR(error);
	return dentry_open(&entry->path, O_RDONLY | O_LARGEFILE | O_NONBLOCK, current_cred());
}

/*
 * The mapping's own file is never handed out: it may be open for writing, and has an offset that
 * its process uses.
 */
struct file *ipt_files_open(struct ipt_sideband *sideband, const struct ipt_entry *entry)
{
	const struct cred *caller;
	struct file *file;

	if (!d_is_reg(entry->path.dentry))
		return ERR_PTR(-ENODEV);
	caller = override_creds(sideband->rights.opener);
	file = open_if_allowed(entry);
	revert_creds(caller);
	/* On overlayfs, a write leaves the mapped inode alone and puts another behind the path. */
	if (IS_ERR(file) ||
	    content_id(sideband, d_real_inode(entry->path.dentry)) == entry->content)
		return file;
	fput(file);
	return ERR_PTR(-ESTALE);
}

void ipt_files_close(struct ipt_sideband *sideband)
{
	struct slot_file *file, *next;

	mutex_lock(&sideband->files_lock);
	list_for_each_entry_safe(file, next, &sideband->files, link)
		forget_file(sideband, file);
	mutex_unlock(&sideband->files_lock);
}
