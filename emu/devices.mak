# SPDX-License-Identifier: GPL-2.0-or-later
# The devices that scripts/vm uses.
CONFIG_I440FX=y
CONFIG_HPET=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_SERIAL=y
