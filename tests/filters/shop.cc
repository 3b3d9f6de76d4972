// SPDX-License-Identifier: GPL-2.0 OR MIT
// Functions whose names hold every separator of a filter.
#define KEPT __attribute__((noipa, used))

extern "C" void pick();
extern "C" [[noreturn]] void abort() __attribute__((cold));
volatile int sink;

namespace shop {
template <typename A, typename B> struct Pair {};

struct Till {
	KEPT Till() { sink = 1; }
	KEPT void ring(int) { sink = 2; }
	KEPT void add(int, long) { sink = 3; }
	KEPT void add(const char *) { sink = 4; }
	KEPT int total() const { return 5; }
	KEPT int peek() { return 6; }
	KEPT int peek() const { return 7; }
	KEPT int operator/(int) { return 8; }
	KEPT int operator/=(int) { return 9; }
	KEPT int operator,(int) { return 10; }
	KEPT int operator<(int) { return 11; }
	KEPT int operator<<(int) { return 12; }
	KEPT int operator()(unsigned int) { return 13; }
	KEPT int operator->() { return 14; }
	KEPT operator bool() { return true; }
	KEPT void stop(const Pair<int, Pair<char, long>> &) { sink = 15; }
	KEPT __attribute__((abi_tag("v2"))) int label() { return 16; }
};

template <typename A, typename B> KEPT A convert(B) { return 17; }
template int convert<int, char>(char);
template long convert<long, char>(char);
template <typename A> KEPT void only(A) { sink = 18; }
template void only<int>(int);

KEPT void risky(int n)
{
	if (n == 42) {
		sink = 19;
		abort();
	}
	sink = n;
}

__attribute__((target_clones("avx2", "default"))) int cloned(int n) { return sink = n; }
}

namespace {
KEPT void hidden(int) { sink = 20; }
}

extern "C" KEPT void Stop() { sink = 21; }

int main()
{
	shop::Till till;
	auto lambda = [](int, int) KEPT { sink = 22; };

	for (int n = 0; n < 100; n++) {
		till.ring(n);
		till.add(n, n);
		pick();
		shop::cloned(n);
	}
	lambda(1, 2);
}
