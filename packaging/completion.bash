# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Completion of ipt in bash. Where it offers nothing, the shell completes file names.

# An option that ends in = takes the next word as its value.
_ipt_options() {
	local window='--from= --to= --last= --tid='
	local input='-C= --cpu= --mtc-freq= --cpuid-0x15.eax= --cpuid-0x15.ebx= --nom-freq=
		--cycle-ratio= --tsc-khz= --pevent:time-zero= --pevent:time-shift= --pevent:time-mult='

	case $1 in
	info) echo '-C=' ;;
	record)
		echo '-o= -p= -C= -a --ring= --region= --lossless --snapshot --rearm --filter= --kernel
			--no-user --no-kernel-text --binaries --mtc= --cyc= --psb= --no-ret-compression
			--ptwrite --ptwrite-fup --power-events --event-trace --no-tnt --no-branches
			--preservation --no-timer --take-over --force --duration= --slower-than='
		;;
	check) echo "--json $input" ;;
	dump) echo "--time $window $input" ;;
	time) echo "--json --packets $input" ;;
	decode) echo "--count --branches --asm --time --lines --elf= $window $input" ;;
	calls) echo "--slowest --depth= --time --no-durations --inline --lines --elf= $window $input" ;;
	report) echo "--function= --sort= --top= --threads --inline --json --elf= $window $input" ;;
	crash) echo "--brief --elf= --from= --last= --tid= ${input#-C=}" ;;
	diff) echo "--all --elf= $input" ;;
	afl) echo '--filter= --entry= --persistent=' ;;
	gdb) echo "--elf= $window $input" ;;
	export)
		echo "--format= -o= --force --lines --inline --min-duration= --weight= --binary= --elf=
			$window $input"
		;;
	esac
}

_ipt_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_ipt() {
	local words word options previous='' start='' n

	# COMP_WORDS is also split at colons, which some options hold.
	read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
	word=${words[-1]%.}
	COMPREPLY=()
	if [ ${#words[@]} = 2 ]; then
		_ipt_offer -W 'info record check dump time decode calls report crash diff gdb export afl
			--help --version' -- "$word"
		return
	fi
	options=" $(_ipt_options "${words[1]}") --help "
	for ((n = 2; n < ${#words[@]} - 1; n++)); do
		if [ -n "$previous" ]; then
			previous=''
		elif [[ $options == *[[:space:]]"${words[n]}="* ]]; then
			previous=${words[n]}
		elif [[ ${words[1]} =~ ^(record|afl)$ && ${words[n]} != -[!-]* && ${words[n]} != --?* ]]; then
			start=$n
			break
		fi
	done
	if [ -n "$start" ]; then
		[[ ${words[start]} != -- || $((start + 2)) != "${#words[@]}" || $word == */* ]] ||
			_ipt_offer -c -- "$word"
	elif [ "$previous" = --format ]; then
		_ipt_offer -W 'perf perfetto folded lcov bolt raw' -- "$word"
	elif [ "$previous" = --sort ]; then
		_ipt_offer -W 'calls instructions self kernel switched-out total p50 p99 max name' -- "$word"
	elif [ "$previous" = --weight ]; then
		_ipt_offer -W 'instructions time' -- "$word"
	elif [ "$previous" = -p ]; then
		words=(/proc/[0-9]*)
		_ipt_offer -W "${words[*]#/proc/}" -- "$word"
	elif [[ -z $previous && $word == -* ]]; then
		_ipt_offer -W "${options//=/}" -- "$word"
		[[ $word != *:* || ${COMP_WORDBREAKS-} != *:* ]] || COMPREPLY=("${COMPREPLY[@]#*:}")
	fi
}

complete -o default -F _ipt ipt
