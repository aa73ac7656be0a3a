/* The board is qemu's mps2-an386. It has a real SysTick but no ADC or bridge, so the motor is
 * simulated here, and its step response is printed through semihosting. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"

#define CPU_HZ 25e6f

#define OHMS 1.05f
#define HENRIES 0.95e-3f
#define TARGET_AMPS 1.5f
#define AMPS_PER_COUNT 0.002f
#define EULER_STEPS 50
#define SAMPLES 200

void initialise_monitor_handles(void); /* newlib's semihosting */

static float period, amps;
static volatile int sample_count, trip_status;
static volatile struct {
    float amps, volts;
} samples[SAMPLES];

static long nearest(float value)
{
    return (long)(value < 0.0f ? value - 0.5f : value + 0.5f);
}

void board_start_timer(float period_s)
{
    period = period_s;
    systick_start((uint32_t)nearest(CPU_HZ * period_s));
}

float board_measured_amps(void)
{
    return (float)nearest(amps / AMPS_PER_COUNT) * AMPS_PER_COUNT;
}

float board_target_amps(void)
{
    return TARGET_AMPS;
}

/* Logs this sample, and runs the motor on to the next. */
void board_set_volts(float volts)
{
    if (sample_count == SAMPLES || trip_status != 0) {
        systick_stop();
        return;
    }
    samples[sample_count].amps = amps;
    samples[sample_count].volts = volts;
    sample_count++;
    for (int i = 0; i < EULER_STEPS; i++) {
        amps += (volts - OHMS * amps) / HENRIES * (period / EULER_STEPS);
    }
}

void board_trip(int status)
{
    trip_status = status;
}

/* Once the run is over, prints it and ends qemu with the controller's status. */
void board_idle(void)
{
    if (sample_count < SAMPLES && trip_status == 0) {
        return;
    }
    initialise_monitor_handles();
    puts("microseconds,milliamps,millivolts");
    for (int k = 0; k < sample_count; k++) {
        printf("%ld,%ld,%ld\n", nearest(1e6f * period * (float)k), nearest(1e3f * samples[k].amps),
               nearest(1e3f * samples[k].volts));
    }
    fflush(stdout);
    _Exit(trip_status);
}
