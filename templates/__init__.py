"""Every word that a person or an agent reads."""
