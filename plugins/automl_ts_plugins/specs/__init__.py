"""The specs of the built-in components. No module here imports a component, so all are quick."""
