"""Balances until the controller says that the proof no longer covers the robot."""

import board
from balancer import OK, PERIOD_S, Controller

controller, commands = Controller(), [0.0]
status = OK
try:
    while status == OK and board.wait_for_tick(PERIOD_S):
        sensors = board.pitch(), board.gyro(), board.wheel()
        # The last period's command goes out first, so a step may take up to a period, with any
        # garbage collection. This is the problem's `delay = 1`.
        board.set_duty(commands[0])
        status = controller.step(sensors, commands)
finally:
    board.set_duty(0.0)  # after an error or Ctrl-C too
print("stopped with status", status)
