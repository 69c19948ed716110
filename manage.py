#!/usr/bin/env python3
"""The same as the `moco` command."""

from moco_site.cli import main

if __name__ == "__main__":
    main()
