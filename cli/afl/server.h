/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns an unmodified program into a fork server.
 *
 * The program starts under ptrace and runs up to a chosen instruction. There it gets a page with
 * the few instructions of stub.S, which fork on request, and is let go. So this works alike for
 * dynamic, static and stripped programs, and no run is ptraced.
 */
#ifndef IPT_AFL_SERVER_H
#define IPT_AFL_SERVER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/**
 * struct server - The program
 * @pid: its process, a child of the caller
 * @bias: what the kernel has added to the addresses of the program as linked
 * @socket: to the server. A byte asks for a child, whose id comes back as an int.
 * @child_socket: to a persistent child. A byte asks for another call, and one comes back after each.
 * @childs_end: the other end of that socket
 */
struct server {
	pid_t pid;
	uint64_t bias;
	int socket;
	int child_socket;
	int childs_end;
};

/**
 * server_start() - Start a program, and stop it once the loader is done; or die
 * @server: receives it
 * @command: its words, up to a NULL
 */
void server_start(struct server *server, char **command);

/**
 * server_run_to() - Let the program run on until it reaches an instruction, or die
 * @server: has been started
 * @address: the instruction
 * @name: what messages call it
 */
void server_run_to(const struct server *server, uint64_t address, const char *name);

/* What each of the server's children does. */
enum server_mode {
	/* It goes on from where the server was stopped. */
	SERVER_FORKS,
	/* It calls the function there, with the arguments that the server had, and waits to do so again. */
	SERVER_CALLS,
	/* The same with AFL's test case in shared memory, as a buffer and a length. */
	SERVER_CALLS_WITH_INPUT,
};

/**
 * server_release() - Make the program a fork server where it has been stopped, or die
 * @server: has been started
 * @mode: what its children do. They are the caller's children, each in a process group of its own.
 * @input_id: for SERVER_CALLS_WITH_INPUT, the id of the shared memory
 */
void server_release(const struct server *server, enum server_mode mode, int input_id);

#endif
