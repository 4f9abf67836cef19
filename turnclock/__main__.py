"""The `turnclock` command. Workers import this module too, so it imports nothing up front."""


def main() -> None:
    try:
        from turnclock.cli import run_app

        run_app()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
