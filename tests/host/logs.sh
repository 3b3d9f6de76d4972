# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Console logs as people save them, and inputs that have to be unpacked or converted first.

# make_log [FUNCTION]: a log whose trace runs two instructions of that function.
make_log() {
	local psb='\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82'

	printf %b "$psb" '\x19\x01\0\0\0\0\0\0\x99\x01\x7d\x80\0\0\x81\xff\xff\x02\x23' \
		'\x06\x2d\x20\0\x2d\x40\0\x01' >trace
	sed 's/^/[    1.500000] ipt: log /' <<-LOG
		begin version=1 reason=panic cpu=6/94/3 flags=2
		trace 0 0 $(base64 -w0 trace)
		stream 0 bytes=43 crc32c=b3b40f93 entry=27 address=ffffffff81000020
		symbol ffffffff81000000 100 ${1-scraps}
		code ffffffff81000020 $(printf '\xc3' | base64)
		code ffffffff81000040 $(printf '\x0f\x05' | base64)
		end
	LOG
}

# decodes_whole [FUNCTION]: the file "saved" does.
decodes_whole() {
	exits 0 ipt decode saved
	equal "$(awk '/^f/ { print $2 }' out | xargs)" "${1-scraps}+0x20 ${1-scraps}+0x40"
}

test_log_decodes_with_colours_and_any_line_end() {
	local edit

	make_log >log
	while read -r edit; do
		echo "$edit"
		sed -E "$edit" log >saved
		decodes_whole
		equal "$(cat err)" ''
	done <<-'EDITS'
		s/(ipt: )(.*)/\x1b[33m\1\x1b[0m\x1b[1m\2\x1b[0m/
		s/ipt.*/\x1b[0;1;38:5:185m&\x1b(B\x1b[m\r/
		s/ipt|log|0/\x1b[01;31m\x1b[K&\x1b[m\x1b[K/g
		s/(ipt: )(.*)/#033[33m\1#033[0m\2#033[0m#015/
		s/(ipt: )(.*)/^[[33m\1^[[0m\2^M/
		s/$/#015/
		s/$/\\x0d/
		s/$/ \t /
		s/ /\xc2\xa0/g
		s/.*/"host","&"/
		s/$/<br>/
		p
	EDITS
}

test_later_mention_or_echo_of_a_log_is_passed_over() {
	local command

	make_log >log
	{ cat log && echo "\$ grep -c 'ipt: log begin' serial.log"; } >saved
	decodes_whole
	equal "$(cat err)" ''
	for command in 'grep begin' 'head -n 3'; do
		{ cat log && $command log; } >saved
		decodes_whole
		contains err 'has no trace of its own'
	done
	{ cat log && tail -n 4 log && make_log later && grep -E 'begin|end' log; } >saved
	decodes_whole later
}

test_log_that_lacks_a_line_says_so() {
	make_log >log
	{ cat log && make_log later | head -n 5; } >saved
	exits 1 ipt decode saved
	contains err 'did not finish'
	grep -v 'log stream' log >saved
	exits 1 ipt check saved
	contains err 'CPU 0 cannot be verified'
	tail -n +2 log >saved
	exits 1 ipt check saved
	contains err 'lacks the first line'
}

# refused TEXT: the message about the file "saved" has that text.
refused() {
	exits 1 ipt calls saved
	contains err "$1"
	equal "$(cat out)" ''
}

test_log_in_another_form_is_refused_by_name() {
	local code

	make_log >log
	for code in UTF-16 UTF-16LE UTF-16BE; do
		iconv -t $code log >saved
		refused UTF-16
	done
	jq -Rc '{MESSAGE: .}' log >saved
	refused JSON
	jq -R . log | jq -s . >saved
	refused JSON
	jq -Rs '{output: .}' log >saved
	refused JSON
	tac log >saved
	refused 'reverse order'
}

test_archive_of_a_capture_is_refused_with_the_advice_to_unpack_it() {
	local option

	for option in --format={gnu,pax,v7} --gzip --bzip2 --xz --zstd; do
		tar -cf saved "$option" -C "$IPT_TOP/tests/captures" v1
		refused 'unpack it first'
	done
}
