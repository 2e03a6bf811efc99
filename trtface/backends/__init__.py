"""Where a pass runs. A backend turns one canvas into scored boxes."""
