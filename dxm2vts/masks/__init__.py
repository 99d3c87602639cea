"""Mattes: in memory, in `.dxm` files and in other tools' formats."""
