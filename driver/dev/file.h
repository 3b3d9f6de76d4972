/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls on a descriptor. file.c has open, close and the copying of ioctls' structs. */
#ifndef IPT_FILE_H
#define IPT_FILE_H

#include <linux/fs.h>

/* A file's private_data is its struct ipt_session. */
extern const struct file_operations ipt_file_operations;

#endif
