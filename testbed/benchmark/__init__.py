"""Quality per model call on the miniatures: the pack's `sampling` package beside its rivals."""
