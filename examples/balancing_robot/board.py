"""A simulated robot, let go at 0.08 rad. To port the application, write these functions anew."""

import os
from math import cos, pi, sin

SECONDS = 8
EULER_STEPS = 20
KNOCKED_AT = float(os.getenv("KNOCKED_AT") or "inf")  # seconds


class Robot:
    seconds = position = speed = rate = duty = 0.0
    tilt = 0.08


def wait_for_tick(period):
    """False when it is time to stop."""
    if Robot.seconds == 0:
        print("seconds,position,tilt,duty")
    print(f"{Robot.seconds:.2f},{Robot.position:.4f},{Robot.tilt:.4f},{Robot.duty:.3f}")
    for _ in range(EULER_STEPS):
        _move(period / EULER_STEPS)
    return Robot.seconds < SECONDS


def pitch():
    return Robot.tilt + 0.003 * sin(100 * Robot.seconds)


def gyro():
    return round(900 * (Robot.rate + 0.004)) / 900


def wheel():
    return round((Robot.position / 0.04 - Robot.tilt) * 720 / pi) * pi / 720


def set_duty(duty):
    Robot.duty = round(1000 * duty) / 1000


def _move(seconds):
    lever, swing = 0.85 * 0.07, 0.0035 + 0.85 * 0.07**2
    torque = 0.06 * (7.4 * Robot.duty - 0.25 * (Robot.speed / 0.04 - Robot.rate))
    force = torque / 0.04 + lever * Robot.rate**2 * sin(Robot.tilt)
    knock = 1.0 if 0 <= Robot.seconds - KNOCKED_AT < 0.05 else 0.0  # N m
    moment = 9.81 * lever * sin(Robot.tilt) - torque + knock
    coupling = lever * cos(Robot.tilt)
    Robot.speed += seconds * (swing * force - coupling * moment) / (swing - coupling**2)
    Robot.rate += seconds * (moment - coupling * force) / (swing - coupling**2)
    Robot.position += seconds * Robot.speed
    Robot.tilt += seconds * Robot.rate
    Robot.seconds += seconds
