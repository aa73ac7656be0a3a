from support.cli import marvel_gen_cli  # noqa: F401
