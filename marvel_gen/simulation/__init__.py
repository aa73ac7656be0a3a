"""The second opinion: a problem's closed loop, simulated without the verifier's tapes."""
