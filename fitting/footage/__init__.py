"""Random studio takes whose true matte is known. Pictures are float32 planes (C, H, W) from 0 to 1."""
