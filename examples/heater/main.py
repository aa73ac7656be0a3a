"""A thermostat for a Raspberry Pi Pico: an MCP9808 thermometer on I2C, and a relay."""

import machine
from heater import OK, PERIOD_S, Controller

PERIOD_MS = round(1000 * PERIOD_S)
RELAY_PIN, SDA_PIN, SCL_PIN = 15, 4, 5
THERMOMETER, TEMPERATURE_REGISTER = 0x18, 5

due = False


def on_timer(_):
    """Floats allocate, which an interrupt handler may not, so the step runs in the main loop."""
    global due
    due = True


def read_celsius(bus):
    """NaN if the thermometer does not answer: the controller then gives its fallback."""
    try:
        high, low = bus.readfrom_mem(THERMOMETER, TEMPERATURE_REGISTER, 2)
    except OSError:
        return float("nan")
    sixteenths = ((high & 0x0F) << 8 | low) - ((high & 0x10) << 8)
    return sixteenths / 16


def control(relay, timer):
    global due
    bus = machine.I2C(0, sda=machine.Pin(SDA_PIN), scl=machine.Pin(SCL_PIN))
    controller, sensors, commands = Controller(), [0.0], [0.0]
    watchdog = machine.WDT(timeout=3 * PERIOD_MS)
    timer.init(period=PERIOD_MS, mode=machine.Timer.PERIODIC, callback=on_timer)
    reported = OK
    while True:
        while not due:
            machine.idle()
        due = False
        sensors[0] = read_celsius(bus)
        status = controller.step(sensors, commands)
        relay.value(int(commands[0]))
        watchdog.feed()
        if status != reported:
            print("status", status, "at", sensors[0], "C")
            reported = status


relay = machine.Pin(RELAY_PIN, machine.Pin.OUT, value=0)
timer = machine.Timer()
try:
    control(relay, timer)
finally:
    relay.value(0)  # after an error or Ctrl-C too
