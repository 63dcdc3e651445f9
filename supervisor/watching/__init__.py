"""How observations and time change a watch."""
