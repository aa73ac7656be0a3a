"""The closed loop as tapes of simple instructions."""
