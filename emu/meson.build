# SPDX-License-Identifier: GPL-2.0-or-later
i386_softmmu_ss.add(files(
  'control.c',
  'flow.c',
  'hooks.c',
  'log.c',
  'memory.c',
  'output.c',
  'packet.c',
  'perfmon.c',
  'profile.c',
  'registers.c',
  'timing.c',
))
