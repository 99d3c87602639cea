"""The shares of red, green and blue in brightness, as in BT.601."""

RED, GREEN, BLUE = LUMA = 0.299, 0.587, 0.114
