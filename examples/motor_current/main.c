/* A motor's current loop, in a 10 kHz timer interrupt. */
#include "board.h"
#include "motor_current.h"

static motor_current_state_t state;
static motor_current_commands_t commands = {MOTOR_CURRENT_VOLTS_FALLBACK};

void timer_interrupt(void)
{
    const motor_current_sensors_t sensors = {
        .measured = board_measured_amps(),
        .target = board_target_amps(),
    };

    /* The last period's command goes out first, so the time that a step takes does not matter.
     * This is the problem's `delay = 1`. */
    board_set_volts(commands.volts);

    const motor_current_status_t status = motor_current_step(&state, &sensors, &commands);
    if (status != MOTOR_CURRENT_OK) {
        board_trip(status); /* the proof says nothing of what comes next */
    }
}

int main(void)
{
    motor_current_init(&state);
    board_start_timer(MOTOR_CURRENT_PERIOD_S);
    for (;;) {
        board_idle();
    }
}
