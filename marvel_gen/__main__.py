"""Where the `marvel-gen` program starts. Ctrl-C is taken in hand before anything is imported."""

from marvel_gen.interrupts import stopping_promptly


def main() -> None:
    with stopping_promptly():
        from marvel_gen.cli import app

        app.main()


if __name__ == "__main__":
    main()
