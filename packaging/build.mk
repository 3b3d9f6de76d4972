# SPDX-License-Identifier: GPL-2.0 OR MIT
# Installing and packaging. The top Makefile includes this. PREFIX, DESTDIR and the other
# variables of docs/install.md reach the scripts through the environment.

.PHONY: install uninstall deb dkms-install dkms-uninstall

install: tools

install uninstall:
	@packaging/files $@ tool device iptdev iptdev_development iptflow iptflow_development

deb:
	@scripts/install-packages deb
	@packaging/deb

dkms-install dkms-uninstall:
	@packaging/dkms $(@:dkms-%=%)
