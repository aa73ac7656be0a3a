/* The board is qemu's micro:bit, a Cortex-M0 with no ADC or PWM. So the power stage is simulated
 * here, and printed through semihosting. It starts at 0.2 A; the load steps to 2 A and back. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"

#define CPU_MHZ 16u
#define SUPPLY_VOLTS 12.4f
#define EULER_STEPS 20
#define SAMPLES 600

void initialise_monitor_handles(void); /* newlib's semihosting */

static uint32_t period_us;
static int32_t compare;
static float amps, capacitor;
static int sample;

static float capacitor_amps(void)
{
    const float load = sample >= 200 && sample < 400 ? 2.0f : 0.2f;
    return amps - load * capacitor / 3.3f;
}

static float output(void)
{
    return capacitor + 0.04f * capacitor_amps();
}

void board_start_timer(uint32_t period_ns)
{
    initialise_monitor_handles();
    puts("microseconds,adc,compare,millivolts,milliamps");
    period_us = period_ns / 1000u;
    systick_start(CPU_MHZ * period_us);
}

int32_t board_adc(void)
{
    return (int32_t)(output() * 4096.0f / 6.6f + 0.5f);
}

/* Prints this sample, and runs the power stage on to the next with the old compare value. */
void board_set_compare(int32_t counts)
{
    const float seconds = 1e-6f * (float)period_us / EULER_STEPS;
    const float switched = SUPPLY_VOLTS * (float)compare / 480.0f;
    printf("%lu,%ld,%ld,%d,%d\n", period_us * (uint32_t)sample, board_adc(), compare,
           (int)(1e3f * output()), (int)(1e3f * amps));
    for (int i = 0; i < EULER_STEPS; i++) {
        amps += (switched - 0.06f * amps - output()) / 47e-6f * seconds;
        capacitor += capacitor_amps() / 220e-6f * seconds;
    }
    compare = counts;
    if (++sample == SAMPLES) {
        board_trip(0);
    }
}

/* Ends qemu with the controller's status. */
void board_trip(int status)
{
    fflush(stdout);
    _Exit(status);
}

void board_idle(void)
{
}
