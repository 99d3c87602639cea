"""The pretrained backbone, and the small networks that ship with the package."""
