# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
#
# What the suites share that look at the recordings of tests/guest/answers.sh.

kept=$IPT_TOP/$IPT_OUT/answers
programs=$IPT_TOP/build/tests/answers
sources=$IPT_TOP/tests/programs/answers
server=$IPT_TOP/build/examples/server

# line_of FILE TEXT: the number of the line of a source that holds TEXT.
line_of() {
	grep -nF -- "$2" "$1" | cut -d: -f1
}

# holds FILTER: jq's filter must be true of the file out.
holds() {
	jq -e "$1" out >/dev/null || fail "line ${BASH_LINENO[0]}: not true: $1"
}

# figure FUNCTION KEY: from the JSON of ipt report in the file out.
figure() {
	jq -r --arg name "$1" ".functions[] | select(.name == \$name) | .$2" out
}

# Leaves in gcov.json what gcov counts for words.c at -O0.
run_gcov() {
	cc -O0 --coverage -o counted "$sources/words.c"
	./counted banana >/dev/null
	gcov --json-format --branch-probabilities --stdout counted-words.gcda |
		jq '.files[] | select(.file | endswith("words.c"))' >gcov.json
}
