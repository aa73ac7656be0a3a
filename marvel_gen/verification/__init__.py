"""Gate 1: does the sampled closed loop meet its spec?"""
