"""The `turnclock` command. Workers import this module too, so it imports little up front."""

import gc
import os
import sys

_ALLOCATIONS_PER_COLLECTION = 500_000


def main() -> None:
    # Imports and reports make many objects and hardly any cycles, so frequent collections of
    # garbage would only cost time. So would the last one, at the exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        from turnclock.cli import run_app

        run_app()
    except SystemExit as stop:
        if sys.argv[1:] == ["statusline"] and not stop.code:
            os._exit(0)  # Skip Python's clean-up, which would add 3% to the run time.
        raise
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
