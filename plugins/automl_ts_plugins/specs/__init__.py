"""What the built-ins declare. Nothing here imports a component."""
