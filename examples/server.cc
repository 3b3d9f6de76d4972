// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A small key-value server with a planted fault: one request in 500 is slow. make demo finds it.
 *
 * Usage: server [REQUESTS]
 *
 * Two threads answer requests on a socket each, and the main thread is their client. With a count
 * of 0 it goes on until it is killed. It prints how many requests it has made slow.
 */
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <thread>

class Store {
public:
	std::string handle(const std::string &request);
	unsigned int slow_requests = 0;

private:
	static constexpr unsigned int requests_per_key = 500;

	/* The fault: this belongs in the background, and not in the middle of a request. */
	__attribute__((always_inline)) void rotate_session_key()
	{
#pragma GCC unroll 64
		for (unsigned int round = 0; round < 2500000; round++)
			session_key = (session_key ^ session_key >> 29) * 0x9e3779b97f4a7c15 + round;
		slow_requests++;
	}

	std::map<std::string, std::string> values;
	unsigned long session_key = 1;
	unsigned int requests = requests_per_key / 2;
};

__attribute__((noinline)) std::string Store::handle(const std::string &request)
{
	std::istringstream words(request);
	std::ostringstream reply;

	if (++requests % requests_per_key == 0)
		rotate_session_key();
	for (std::string verb, key; words >> verb >> key;) {
		if (verb == "SET")
			words >> values[key];
		reply << key << '=' << values[key] << ' ';
	}
	reply << std::hex << session_key;
	return reply.str();
}

static void serve(Store &store, int socket)
{
	char request[256];

	for (ssize_t size; (size = read(socket, request, sizeof(request))) > 0;) {
		std::string reply = store.handle(std::string(request, size));

		if (write(socket, reply.data(), reply.size()) < 0)
			break;
	}
}

static bool ask(int socket, long number)
{
	char text[256];
	int size = snprintf(text, sizeof(text), "SET user%ld %ld GET user%ld", number % 64, number,
			    number % 61);

	return write(socket, text, size) == size && read(socket, text, sizeof(text)) > 0;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 2000;
	std::thread workers[2];
	Store stores[2];
	int sockets[2][2];

	for (int n = 0; n < 2; n++) {
		if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets[n]))
			return perror("socketpair"), 1;
		workers[n] = std::thread(serve, std::ref(stores[n]), sockets[n][1]);
	}
	for (long number = 0; !count || number < count; number++)
		if (!ask(sockets[number % 2][0], number))
			return perror("asking"), 1;
	for (int n = 0; n < 2; n++) {
		close(sockets[n][0]);
		workers[n].join();
	}
	printf("%u of %ld requests were slow\n", stores[0].slow_requests + stores[1].slow_requests,
	       count);
}
