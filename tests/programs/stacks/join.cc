// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Waits for two threads. The first wait begins with the lazy binding of pthread_join(). */
#include <thread>
#include <unistd.h>

int main()
{
	std::thread first(usleep, 300000), second(usleep, 400000);

	first.join();
	second.join();
}
