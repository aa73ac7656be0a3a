"""From a neural policy to a small proved tree: VIPER (Bastani, Pu and Solar-Lezama, 2018)."""
