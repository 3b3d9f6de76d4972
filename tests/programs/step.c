// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Is built with several names for STEP, as libraries and programs that differ in nothing else. */
void step_once(void);

static __attribute__((noipa)) void STEP(void)
{
	asm volatile("");
}

void step_once(void)
{
	STEP();
	asm volatile("");
}

int main(void)
{
	for (int n = 0; n < 100; n++)
		step_once();
	return 0;
}
