"""`python -m dxm2vts`."""

from dxm2vts.cli import main

if __name__ == "__main__":
    main()
