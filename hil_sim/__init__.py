"""Devices that run emitted code, and the closed-loop runner around them."""
