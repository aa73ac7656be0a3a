/* What startup.c gives a bare Cortex-M firmware, and needs of it. */
#ifndef STARTUP_H
#define STARTUP_H

#include <stdint.h>

void systick_start(uint32_t cycles); /* from now on, timer_interrupt runs once in so many */
void systick_stop(void);

void timer_interrupt(void);  /* in main.c */
void board_trip(int status); /* switches the power stage off for good */
void board_idle(void);       /* background work, between interrupts */

#endif
