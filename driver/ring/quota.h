/* SPDX-License-Identifier: GPL-2.0 */
/* The limit on the ring memory that one user holds. */
#ifndef IPT_QUOTA_H
#define IPT_QUOTA_H

#include <linux/list.h>
#include <linux/uidgid.h>

/**
 * struct ipt_charge - One session's share of its user's quota
 * @link: its place in the list of all charges. Protected by charges_lock.
 * @user: who pays
 * @bytes: how much, or 0 if nothing is charged
 */
struct ipt_charge {
	struct list_head link;
	kuid_t user;
	u64 bytes;
};

/**
 * ipt_quota_limit() - Read the module parameter user_limit_mib
 *
 * Context: Any.
 * Return: The limit in bytes.
 */
u64 ipt_quota_limit(void);

/**
 * ipt_quota_charge() - Count memory against a user's quota
 * @charge: a zeroed charge, which must stay in place until it is returned
 * @user: who pays
 * @bytes: how much
 *
 * Context: Process. Takes charges_lock.
 * Return: 0, or -EDQUOT if the user's charges would come to more than the limit.
 */
int ipt_quota_charge(struct ipt_charge *charge, kuid_t user, u64 bytes);

/**
 * ipt_quota_return() - Undo ipt_quota_charge()
 * @charge: the charge, which may be zeroed
 *
 * Context: Process. Takes charges_lock.
 */
void ipt_quota_return(struct ipt_charge *charge);

#endif
