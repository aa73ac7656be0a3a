/* What the voltage loop needs of the hardware. To port the firmware, implement these. */
#ifndef BOARD_H
#define BOARD_H

#include "../cortex_m/startup.h"

void board_start_timer(uint32_t period_ns); /* from now on, timer_interrupt runs once a period */
int32_t board_adc(void);                    /* the output, 0 to 4095 */
void board_set_compare(int32_t counts);     /* of 480; it takes effect at the next sample */

#endif
