"""Run the command line from a checkout: `python cli.py train`."""

from tfgan_restart.cli import main

if __name__ == "__main__":
    main()
