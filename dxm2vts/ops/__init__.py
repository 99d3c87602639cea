"""Array primitives: the only place that knows CPU from CUDA."""
