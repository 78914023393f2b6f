"""`python -m leaflens_app` is the `leaflens` command."""

from leaflens_app.cli import main

if __name__ == "__main__":
    main()
