"""Making labels with a model, for photos and footage that have none."""
