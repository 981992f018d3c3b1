import gc

from kancil.cli import main
from kancil.inspection import users_code


def run() -> None:
    """The command, in a process of its own."""
    try:
        main()
    finally:
        # Python takes a third of a second to free the libraries, which this prevents. But a user's
        # objects may have work to do as they are freed, such as writing the end of a log.
        if not users_code.asked_for:
            gc.freeze()


if __name__ == "__main__":
    run()
