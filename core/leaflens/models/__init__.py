"""The networks, the saved-model format and the store."""
