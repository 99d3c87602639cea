"""What `track` and `verify` share: staging clips under many recipes, and running users' models."""
