// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: rapid FILE
 *
 * A fuzzer's target, which parses FILE with RapidJSON or RapidXML. Both come as source, so that
 * afl-clang-fast can instrument them. With PERSISTENT, it has the loop that AFL++ recommends.
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#ifdef JSON
#include <rapidjson/document.h>
#else
#include <rapidxml/rapidxml.hpp>
#endif

#define LARGEST_INPUT (1 << 16)

extern "C" __attribute__((noinline)) bool parse(const char *text, size_t size)
{
#ifdef JSON
	return !rapidjson::Document().Parse(text, size).HasParseError();
#else
	static char copy[LARGEST_INPUT + 1];
	rapidxml::xml_document<> document;

	if (size > LARGEST_INPUT)
		return false;
	memcpy(copy, text, size);
	copy[size] = '\0';
	try {
		document.parse<rapidxml::parse_full>(copy);
	} catch (const rapidxml::parse_error &) {
		return false;
	}
	return true;
#endif
}

#ifdef PERSISTENT

__AFL_FUZZ_INIT();

int main()
{
	const char *text = (const char *)__AFL_FUZZ_TESTCASE_BUF;

	while (__AFL_LOOP(10000))
		parse(text, __AFL_FUZZ_TESTCASE_LEN);
}

#else

int main(int argc, char **argv)
{
	static char text[LARGEST_INPUT];
	ssize_t size = argc == 2 ? read(open(argv[1], O_RDONLY), text, sizeof(text)) : -1;

	return size < 0 || !parse(text, size);
}

#endif
