"""Collections of photos, the reference download, augmentation and drawn leaves."""
