from support.cli import marvel_gen_cli  # noqa: F401
from support.executors import eager  # noqa: F401
