/* What the current loop needs of the hardware. To port the firmware, implement these. */
#ifndef BOARD_H
#define BOARD_H

void board_start_timer(float period_s); /* from now on, timer_interrupt runs once a period */
float board_measured_amps(void);
float board_target_amps(void);
void board_set_volts(float volts);
void board_trip(int status); /* switches the bridge off for good */
void board_idle(void);       /* background work, between interrupts */

void timer_interrupt(void); /* in main.c */

#endif
