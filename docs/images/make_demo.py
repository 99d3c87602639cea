"""Draws the README's picture: python docs/images/make_demo.py"""

from pathlib import Path

import cv2
import numpy as np

import dxm2vts
from dxm2vts import demo, synthesis
from dxm2vts.reports.sheet import caption, tile

SIZE = 576, 720
SHOTS = [(22, 10, "blue", ("clean", "webcam", "vehicle")), (16, 32, "green", ("handheld", "atm", "paper"))]

rows = []
for row, (person, number, colour, recipes) in enumerate(SHOTS):
    frames, _ = demo.studio_clip(person, number + 1, SIZE, backdrop=colour)
    frame, matte = frames[number:], dxm2vts.segment(frames)[number]
    pictures = {"studio": frame, "matte": matte.alpha}
    for column, recipe in enumerate(recipes):
        scene = demo.scene(3 * row + column, 1, SIZE)
        pool = synthesis.BackgroundPool(scene)
        record = synthesis.draw(synthesis.Recipe.load(recipe), 0, recipe, SIZE, backgrounds=pool)
        pictures[recipe] = synthesis.apply(record, frame, matte, scene, first=number)
    tiles = [tile(picture[0], 256) for picture in pictures.values()]
    for picture, label in zip(tiles, pictures, strict=True):
        caption(picture, label)
    rows.append(np.hstack([np.pad(picture, ((2, 2), (2, 2), (0, 0)), constant_values=255) for picture in tiles]))
cv2.imwrite(
    str(Path(__file__).with_name("demo.jpg")), np.vstack(rows)[2:-2, 2:-2, ::-1], [cv2.IMWRITE_JPEG_QUALITY, 86]
)
