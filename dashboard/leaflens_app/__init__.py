"""The front ends of LeafLens: the command line and the dashboard."""
