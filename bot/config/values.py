from ...adapters.values import seconds as seconds
