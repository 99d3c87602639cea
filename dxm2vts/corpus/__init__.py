"""What lies on a user's disk: sources, sidecars, tables, points, manifests and stored mattes."""
