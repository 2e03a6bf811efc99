"""From a model and photos to an engine that is proven not to lose faces."""
