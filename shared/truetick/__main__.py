"""`python -m truetick` is the `truetick` command."""

from truetick.cli import main

main()
