# From a checkout: conda env create -f environment.yml
# For a GPU, install .[cuda12] or .[cuda13] below, whichever matches torch.version.cuda.
name: dxm2vts
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - .
