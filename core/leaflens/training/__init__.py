"""One training loop, and the recipes that drive it."""
