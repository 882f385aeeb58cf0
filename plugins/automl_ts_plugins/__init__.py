"""The built-in components. They load through the same entry points as any other plugin."""
