/* SPDX-License-Identifier: GPL-2.0 */
/* The limit on the ring memory that one user holds. */
#ifndef IPT_QUOTA_H
#define IPT_QUOTA_H

#include <linux/list.h>
#include <linux/uidgid.h>

struct ipt_charge {
	struct list_head link;
	kuid_t user;
	u64 bytes;
};

u64 ipt_quota_limit(void);

/* Returns -EDQUOT if @user's charges would come to more than the limit. */
int ipt_quota_charge(struct ipt_charge *charge, kuid_t user, u64 bytes);

/* A zeroed charge is fine. */
void ipt_quota_return(struct ipt_charge *charge);

#endif
