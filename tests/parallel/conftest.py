from support.executors import eager  # noqa: F401
