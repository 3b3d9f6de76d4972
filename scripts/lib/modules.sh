# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# A user's own modules, for scripts/vm. Source common.sh first.

: "${top:?}"

# Each module's file, by the name that the kernel knows it by.
declare -A own_modules=()
# The files to load, each after those that it depends on.
load_order=()

# build_own_modules KERNEL [load|build FOLDER]...: fills own_modules and load_order.
build_own_modules() {
	local kernel=$1 trees=() wanted=() tree file name
	shift

	while [ $# -gt 0 ]; do
		tree=$("$top/scripts/build-own-module" "$kernel" "$2" "${trees[@]}") || exit 125
		trees+=("$tree")
		# Kernels differ in whether they list NAME.o or NAME.ko, and from which folder.
		while read -r file; do
			file=${file#"$tree/"} file=$tree/${file%.*}.ko
			name=$(/sbin/modinfo -F name "$file")
			[ -z "${own_modules[$name]-}" ] || { say "two modules have the name $name" && exit 125; }
			own_modules[$name]=$file
			[ "$1" != load ] || wanted+=("$name")
		done <"$tree/modules.order"
		shift 2
	done
	for name in "${wanted[@]}"; do
		plan_load "$name"
	done
}

# plan_load NAME
plan_load() {
	local file=${own_modules[$1]} needed

	[[ " ${load_order[*]} " != *" ${file##*/} "* ]] || return 0
	for needed in $(/sbin/modinfo -F depends "$file" | tr ,- ' _'); do
		[ -z "${own_modules[$needed]-}" ] || plan_load "$needed"
	done
	load_order+=("${file##*/}")
}
