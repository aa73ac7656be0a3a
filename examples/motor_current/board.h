/* What the current loop needs of the hardware. To port the firmware, implement these. */
#ifndef BOARD_H
#define BOARD_H

#include "../cortex_m/startup.h"

void board_start_timer(float period_s); /* from now on, timer_interrupt runs once a period */
float board_measured_amps(void);
float board_target_amps(void);
void board_set_volts(float volts);

#endif
