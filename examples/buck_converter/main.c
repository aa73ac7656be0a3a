/* A buck converter's voltage loop, in a 50 kHz interrupt. Counts go in, and counts come out. */
#include "board.h"
#include "buck.h"

static buck_state_t state;

void timer_interrupt(void)
{
    const buck_sensors_t sensors = {.feedback = board_adc()};
    buck_commands_t commands;
    const buck_status_t status = buck_step(&state, &sensors, &commands);
    if (status == BUCK_OK) {
        board_set_compare(commands.duty);
    } else {
        board_trip(status); /* a short, say: the proof says nothing of what comes next */
    }
}

int main(void)
{
    buck_init(&state);
    board_start_timer(BUCK_PERIOD_NS);
    for (;;) {
        board_idle();
    }
}
