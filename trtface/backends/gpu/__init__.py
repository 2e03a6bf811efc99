"""The GPU runtime: from a frame to final boxes in one launch."""
