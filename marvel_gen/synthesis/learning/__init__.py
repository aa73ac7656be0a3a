"""Learning a program from rewards, as in appendix A of Wang and Zhu (2022)."""
