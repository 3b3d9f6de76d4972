// SPDX-License-Identifier: GPL-2.0
#include <linux/moduleparam.h>
#include <linux/mutex.h>

#include "quota.h"

static unsigned int user_limit_mib = 256;
module_param(user_limit_mib, uint, 0644);
MODULE_PARM_DESC(user_limit_mib, "MiB of rings that a user without CAP_IPC_LOCK may hold");

static DEFINE_MUTEX(charges_lock);
static LIST_HEAD(charges);

u64 ipt_quota_limit(void)
{
	return (u64)READ_ONCE(user_limit_mib) << 20;
}

int ipt_quota_charge(struct ipt_charge *charge, kuid_t user, u64 bytes)
{
	struct ipt_charge *other;
	u64 total = bytes;
	int error = -EDQUOT;

	mutex_lock(&charges_lock);
	list_for_each_entry(other, &charges, link)
		if (uid_eq(other->user, user))
			total += other->bytes;
	if (total <= ipt_quota_limit()) {
		charge->user = user;
		charge->bytes = bytes;
		list_add(&charge->link, &charges);
		error = 0;
	}
	mutex_unlock(&charges_lock);
	return error;
}

void ipt_quota_return(struct ipt_charge *charge)
{
	if (!charge->bytes)
		return;
	mutex_lock(&charges_lock);
	list_del(&charge->link);
	mutex_unlock(&charges_lock);
	charge->bytes = 0;
}
