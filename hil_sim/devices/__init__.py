"""Things that run a controller's code: a process, an emulated processor, a board."""
