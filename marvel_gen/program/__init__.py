"""The controller language and its lowering to a Kernel."""
